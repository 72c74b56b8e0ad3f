#pragma once

#include <farside/error.hpp>
#include <farside/lock.hpp>

#include <atomic>
#include <cstdint>

namespace farside::sync {

/// A segment's lock, in shared memory. Ranks of the node work it themselves, and the owner works
/// it for the rest. All zeros at first.
///
/// Whoever cannot enter at once takes a ticket, and only the ticket being served tries again, so
/// readers and writers enter in the order in which they came. A lock-all takes no ticket: were
/// two of them each to wait behind a writer that waits for the other, none would ever enter.
struct alignas(64) LockWord {
  static constexpr std::uint32_t exclusive = 1U << 31;

  /// `exclusive` and the writer's rank, or the number of readers.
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

  [[nodiscard]] bool admits(LockMode mode) const noexcept {
    const std::uint32_t now = holders.load(std::memory_order_relaxed);
    return mode == LockMode::exclusive ? now == 0 : now < exclusive;
  }

  /// Ignores the queue.
  bool try_enter(LockMode mode, int rank) noexcept {
    std::uint32_t seen = 0;
    if (mode == LockMode::exclusive) {
      return holders.compare_exchange_strong(seen, exclusive | static_cast<std::uint32_t>(rank));
    }
    while (!holders.compare_exchange_weak(seen, seen + 1)) {
      if (seen >= exclusive) {
        return false;
      }
    }
    return true;
  }

  void leave(LockMode mode) noexcept {
    if (mode == LockMode::exclusive) {
      holders.store(0, std::memory_order_release);
    } else {
      holders.fetch_sub(1, std::memory_order_release);
    }
  }

  [[nodiscard]] bool has_queue() const noexcept {
    return next_ticket.load(std::memory_order_relaxed) != serving.load(std::memory_order_relaxed);
  }
  std::uint32_t take_ticket() noexcept { return next_ticket.fetch_add(1); }
  [[nodiscard]] bool is_turn_of(std::uint32_t ticket) const noexcept {
    return serving.load(std::memory_order_acquire) == ticket || unordered.load();
  }
  void serve_next() noexcept { serving.fetch_add(1); }

  /// `no_rank` if it is free or shared.
  [[nodiscard]] int writer() const noexcept {
    const std::uint32_t now = holders.load(std::memory_order_relaxed);
    return now >= exclusive ? static_cast<int>(now - exclusive) : no_rank;
  }
  [[nodiscard]] bool is_held_by(int writer) const noexcept {
    return holders.load(std::memory_order_relaxed) ==
           (exclusive | static_cast<std::uint32_t>(writer));
  }
  void poison(int rank) noexcept {
    std::int32_t sound = 0;
    poisoned_by.compare_exchange_strong(sound, rank + 1);
  }
};

/// What one rank of the node has of one lock, so that its death can be judged. A count rises
/// before the thing it counts, and falls after.
struct LockClaim {
  std::atomic<std::uint16_t> shares;
  std::atomic<std::uint16_t> tickets;
};

} // namespace farside::sync
