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
/// The exchanges are collective, and must work while the heap is full.
class Bootstrap {
public:
  using Numbers = std::array<std::int64_t, 6>;

  Bootstrap() = default;
  Bootstrap(const Bootstrap&) = delete;
  Bootstrap& operator=(const Bootstrap&) = delete;
  virtual ~Bootstrap() = default;

  [[nodiscard]] virtual Place place() const = 0;
  /// Among all processes that were started together.
  [[nodiscard]] virtual Place place_in_job() const { return place(); }
  /// Whether another job has started this one.
  [[nodiscard]] virtual bool is_spawned() const { return false; }
  [[nodiscard]] virtual Host host() const { return this_host(); }

  /// For each position, the largest number that any rank gives.
  virtual Numbers largest(Numbers mine) = 0;
  /// `slots` has an equal part for each rank. The caller has filled its own, and gets the others.
  virtual void gather(std::span<std::byte> slots) = 0;
  virtual void broadcast(std::span<std::byte> data, int root) = 0;
  /// Sends `mine` to the partners, each of whom lists the caller, and fills `theirs` with as much
  /// from each. All ranks send the same amount.
  virtual void trade(std::span<const int> partners, std::span<const std::byte> mine,
                     std::span<std::byte> theirs) = 0;
  /// Local. Takes the memory that trades need.
  virtual void prepare_trades() {}
};

} // namespace farside::bootstrap
