#pragma once

#include "bootstrap/host.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace farside::bootstrap {

struct Place {
  int rank;
  int size;
};

/// How the processes that are to become a team find each other, before farside can carry messages.
/// The two exchanges are collective, and must work while the heap is full.
class Bootstrap {
public:
  using Numbers = std::array<std::int64_t, 3>;

  Bootstrap() = default;
  Bootstrap(const Bootstrap&) = delete;
  Bootstrap& operator=(const Bootstrap&) = delete;
  virtual ~Bootstrap() = default;

  [[nodiscard]] virtual Place place() const = 0;
  /// Among all processes that were started together.
  [[nodiscard]] virtual Place place_in_job() const { return place(); }
  [[nodiscard]] virtual Host host() const { return this_host(); }

  /// For each position, the largest number that any rank gives.
  virtual Numbers largest(Numbers mine) = 0;
  /// `slots` has an equal part for each rank. The caller has filled its own, and gets the others.
  virtual void gather(std::span<std::byte> slots) = 0;
};

} // namespace farside::bootstrap
