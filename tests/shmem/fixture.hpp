#pragma once

// OpenSHMEM starts before the first test, after MPI, and the run fails unless it is on the path
// that the launcher was asked for.

#include "support/checks.hpp"

#include <shmem.h>

namespace farside::test {

/// The runtime under OpenSHMEM, as a program that mixes the two APIs gets it.
const Runtime& native();
/// Whether that PE shares memory with this one.
bool is_neighbor(int pe);

/// Zeroed symmetric memory. Collective at both ends.
template <class T = long> class Block {
public:
  explicit Block(std::size_t count = 1)
      : elements_{static_cast<T*>(shmem_calloc(count, sizeof(T))), count} {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { shmem_free(elements_.data()); }

  [[nodiscard]] T* at(std::size_t index = 0) const { return &elements_[index]; }
  T& operator[](std::size_t index) const { return elements_[index]; }
  [[nodiscard]] std::span<T> all() const { return elements_; }
  [[nodiscard]] std::vector<T> copy() const { return {elements_.begin(), elements_.end()}; }

private:
  std::span<T> elements_;
};

using Longs = std::vector<long>;

} // namespace farside::test
