#pragma once

// For programs whose tests share one runtime. It starts before the first test, and fails the run
// unless it is on the path that the launcher was asked for.

#include "support/checks.hpp"

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace farside::test {

const Runtime& runtime();
Team world();

/// Where a window's memory comes from.
enum class Memory {
  allocated, ///< Window::allocate
  user,      ///< Window::create, over malloc
  library,   ///< Window::create, over allocate_memory
  dynamic,   ///< Window::create_dynamic, with one region from malloc
};
std::ostream& operator<<(std::ostream& stream, Memory memory);

/// How this rank has to reach a rank of `world()`.
Path expected_path(Memory memory, int rank);

/// Whether the cards of this run apply atomics that were not declared.
bool nic_applies_undeclared(Memory memory);
/// Whether they apply every one, even on a rank's own memory.
inline bool nic_does_all_atomics() { return nic_applies_undeclared(Memory::dynamic); }

/// The untyped part of Exposed. It is the first base, so that the memory outlives the window.
class Backing {
protected:
  RawWindow expose(Memory memory, std::size_t count, std::size_t unit, const WindowOptions& options,
                   const Team& team);
  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  [[nodiscard]] std::size_t first_index(int rank) const { return first_.at(as_size(rank)); }

private:
  std::shared_ptr<void> owner_;
  std::span<std::byte> bytes_;
  std::vector<std::size_t> first_;
};

/// A window with `count` zeroed elements on each rank, used alike whatever its memory.
template <class T = Word> class Exposed : private Backing, public Window<T> {
public:
  Exposed(Memory memory, std::size_t count, const WindowOptions& options = {},
          const Team& team = world())
      : Window<T>{expose(memory, count, sizeof(T), options, team)} {}

  [[nodiscard]] Location at(int rank, std::size_t index = 0) const {
    return {rank, first_index(rank) + index};
  }
  [[nodiscard]] std::span<T> mine() const {
    return {reinterpret_cast<T*>(bytes().data()), bytes().size() / sizeof(T)};
  }
  /// Collective. Gives this rank's segment its first values.
  void fill(const std::vector<T>& values) const {
    std::copy(values.begin(), values.end(), mine().begin());
    this->fence();
  }
};

/// A suite whose tests run once for each kind of Memory, which is `GetParam()`.
#define FARSIDE_SUITE_ON_EVERY_MEMORY(Suite) \
  class Suite : public testing::TestWithParam<Memory> {}; \
  INSTANTIATE_TEST_SUITE_P( \
      , Suite, testing::Values(Memory::allocated, Memory::user, Memory::library, Memory::dynamic), \
      testing::PrintToStringParamName())

/// Collective. Runs `work` on rank 0 while the other ranks stay out of farside.
void alone(const Work& work);

} // namespace farside::test
