#pragma once

// Which of two accesses is known to come first.
//
// Every doubt counts as order, so that a report is never false. What a rank knows of others'
// operations has three sources: clocks, which locks, signals, atomics and collective calls carry;
// phases, which end at each meeting of the whole job; and notices, after which it is *blind* until
// its phase ends, and may know of anything that has really happened.

#include <farside/operation.hpp>

#include <algorithm>
#include <array>
#include <cstdint>

namespace farside::check {

/// For each rank, the stamp up to which its operations are known to be complete. In a larger job
/// ranks share a place, which can only add order.
struct VectorClock {
  static constexpr std::size_t places = 64;

  void join(const VectorClock& other) noexcept {
    std::ranges::transform(stamps, other.stamps, stamps.begin(), std::ranges::max);
    blind_until = std::max(blind_until, other.blind_until);
  }
  friend bool operator==(const VectorClock&, const VectorClock&) = default;

  std::array<std::uint64_t, places> stamps{};
  std::uint64_t blind_until = 0; ///< the phase after the last in which a rank behind it was blind
};

struct Moment {
  std::uint64_t phase = 0;
  std::int64_t time = 0; ///< which only the ranks of one host share
};

/// One block of an operation, as its origin tells its target. It does so before it carries the
/// operation out, and so an access that a target has heard of earlier did not follow a later one.
struct Access {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::uint64_t serial = 0; ///< of the operation, among its origin's
  std::uint64_t context = 0;
  std::uint64_t ordered_after = 0;    ///< the context's operations below this serial come first
  std::uint64_t locally_complete = 0; ///< before its operations from this serial on
  std::uint64_t stamp = 0;
  Moment issued;
  Moment done;
  std::uint32_t clock = 0; ///< which of its letter's clocks its origin had when it issued it
  std::int32_t rank = 0;
  std::uint8_t place = 0; ///< of its origin in a clock
  Action action = Action::put;
  bool writes = false;
  bool is_blind = false;
  bool is_near = false; ///< its origin is on the target's host
  bool is_open = false; ///< it is held, so `stamp` and `done` mean nothing yet
  bool is_late = false; ///< it was held across a collective call, and then the program completed it

  [[nodiscard]] bool is_atomic() const noexcept { return action >= Action::accumulate; }
  [[nodiscard]] bool shares_context(const Access& other) const noexcept {
    return rank == other.rank && context == other.context;
  }
  [[nodiscard]] bool overlaps(const Access& other) const noexcept {
    return begin < other.end && other.begin < end;
  }
  /// Whether they need an order if they overlap.
  [[nodiscard]] bool clashes(const Access& other) const noexcept {
    return (writes || other.writes) && !(is_atomic() && other.is_atomic());
  }
};

/// `earlier` has been carried out, and `known` is the clock with which `later` was issued.
inline bool may_precede(const Access& earlier, const Access& later,
                        const VectorClock& known) noexcept {
  if (earlier.done.phase < later.issued.phase || earlier.stamp <= known.stamps[earlier.place]) {
    return true;
  }
  if (earlier.shares_context(later)) {
    return earlier.serial < later.ordered_after || earlier.locally_complete <= later.serial;
  }
  if (!later.is_blind || earlier.rank == later.rank) {
    return false;
  }
  return earlier.is_near && later.is_near ? earlier.done.time <= later.issued.time
                                          : earlier.done.phase == later.issued.phase;
}

} // namespace farside::check
