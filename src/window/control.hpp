#pragma once

// The words at the start of a window's shared memory on one node. All are zero at first. The
// protocols on the words of locks are in sync/lock/.

#include "data/atomicity.hpp"
#include "team/barrier.hpp"

#include <array>
#include <atomic>
#include <cstdint>

namespace farside::detail {

/// One segment's lock. See sync/lock/contender.hpp.
struct alignas(64) LockWords {
  /// The writer's rank with the top bit set, or the number of readers.
  std::atomic<std::uint32_t> holders;
  std::atomic<std::uint32_t> next_ticket;
  std::atomic<std::uint32_t> serving;
  /// One more than a rank that died holding the lock. What it guarded may be half written, so
  /// nobody gets it again.
  std::atomic<std::int32_t> poisoned_by;
  /// A rank died with a ticket that will never be served, so tickets no longer count.
  std::atomic<bool> unordered;
  /// Somebody has waited long. The owner then looks whether its remote holders are alive.
  std::atomic<bool> suspected;
};

/// What one rank has of one lock, so that its death can be judged. A count rises before the thing
/// that it counts, and falls after.
struct LockClaim {
  std::atomic<std::uint16_t> shares;
  std::atomic<std::uint16_t> tickets;
};

/// Words that only the owner's card touches, for every rank and for the owner too. See
/// sync/lock/card_locks.hpp and window/native/staged.hpp.
struct alignas(64) CardWords {
  std::uint64_t lock;
  std::uint64_t next_ticket;
  std::uint64_t serving;
  std::uint64_t guard;
  /// One more than the rank that is accumulating in each stripe.
  std::array<std::uint64_t, 8> stripes;
};

/// Once for the node.
struct NodeHeader {
  team::BarrierWords barrier;
  /// One more than the rank that revoked the window.
  alignas(64) std::atomic<std::int32_t> revoked_by;
  /// Whether the node's locks may be taken exclusively. See sync/lock/permit.hpp.
  std::atomic<std::uint64_t> permit;
  /// On the first node: the writers that a lock-all has kept from a permit.
  std::atomic<std::uint32_t> writers_waiting;
};

/// Next come these, one for each rank of the node, each followed by its signals, its lock claims
/// and the flags of its exposure epoch.
struct Control {
  AtomicControl atomics;
  LockWords lock;
  CardWords card;
  /// This rank holds all locks at once, or is asking for them.
  alignas(64) std::atomic<bool> holds_all;
  /// After a revocation: this rank can no longer reach the others' memory.
  std::atomic<bool> quiet;
};

} // namespace farside::detail
