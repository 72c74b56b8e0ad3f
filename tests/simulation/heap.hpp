#pragma once

// Whose each block of `operator new` is.

#include <cstdint>

namespace farside::simulation {

/// While one lives, what this fiber allocates counts for that rank, or by default for nobody.
class Charge {
public:
  explicit Charge(int rank = -1) noexcept;
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge();

private:
  int before_;
};

/// In bytes as they were asked for.
struct HeapUse {
  std::int64_t live = 0;
  std::int64_t peak = 0; ///< the reader may lower it
};

inline constexpr int most_simulated_ranks = 16384;

HeapUse& heap_of(int rank) noexcept;

} // namespace farside::simulation
