#pragma once

// A segment's lock, in its node's shared memory. Ranks of the node contend for it themselves, and
// the owner does for the rest. tests/models/lock.pml is the model.
//
// Whoever cannot enter at once takes a ticket, and only the ticket being served tries again, so
// readers and writers enter in the order in which they came. A lock-all takes no ticket: were two
// of them each to wait behind a writer that waits for the other, none would ever enter.

#include "sync/lock/permit.hpp"
#include "window/control.hpp"

#include <farside/lock.hpp>

namespace farside::sync {

using detail::LockClaim;
using detail::LockWords;

enum class LockKind : std::uint8_t { exclusive, shared, part_of_all };

constexpr LockMode mode_of(LockKind kind) noexcept {
  return kind == LockKind::exclusive ? LockMode::exclusive : LockMode::shared;
}

enum class Attempt : std::uint8_t { entered, waits, needs_permit, poisoned };

inline constexpr std::uint32_t exclusive_bit = 1U << 31;

/// `no_rank` if the lock is free or shared.
inline int writer_of(const LockWords& lock) noexcept {
  const std::uint32_t holders = lock.holders.load();
  return holders >= exclusive_bit ? static_cast<int>(holders - exclusive_bit) : no_rank;
}

inline int poisoner_of(const LockWords& lock) noexcept { return lock.poisoned_by.load() - 1; }

inline void poison(LockWords& lock, int rank) noexcept {
  std::int32_t nobody = 0;
  lock.poisoned_by.compare_exchange_strong(nobody, rank + 1);
}

inline bool has_queue(const LockWords& lock) noexcept {
  return lock.next_ticket.load(std::memory_order_relaxed) !=
         lock.serving.load(std::memory_order_relaxed);
}

inline void leave_exclusive(LockWords& lock) noexcept {
  lock.holders.store(0, std::memory_order_release);
}

inline void leave_shared(LockWords& lock, LockClaim& claim) noexcept {
  lock.holders.fetch_sub(1, std::memory_order_release);
  --claim.shares;
}

/// Ignores the queue.
inline Attempt try_exclusive(LockWords& lock, Permit permit, int rank) noexcept {
  std::uint32_t free = 0;
  if (!lock.holders.compare_exchange_strong(free,
                                            exclusive_bit | static_cast<std::uint32_t>(rank))) {
    return Attempt::waits;
  }
  if (!permit.holds()) [[unlikely]] {
    leave_exclusive(lock);
    return Attempt::needs_permit;
  }
  return Attempt::entered;
}

/// One rank's way into one lock.
class Contender {
public:
  Contender(LockWords& lock, Permit permit, LockClaim& claim, LockKind kind, int rank) noexcept
      : lock_{&lock}, permit_{permit}, claim_{&claim}, kind_{kind}, rank_{rank} {}

  /// Never waits. Call it again for as long as it says `waits`, since it then has a place in the
  /// queue.
  Attempt attempt() noexcept {
    if (!queued_) {
      if (const Attempt first =
              passes() || !has_queue(*lock_) || lacks_permit() ? try_enter() : Attempt::waits;
          first != Attempt::waits) {
        return first;
      }
      queued_ = true;
      ++claim_->tickets;
      ticket_ = passes() ? 0 : lock_->next_ticket.fetch_add(1);
    }
    if (poisoner_of(*lock_) != no_rank) {
      return Attempt::poisoned;
    }
    const Attempt outcome = is_next() ? try_enter() : Attempt::waits;
    if (outcome != Attempt::waits) {
      leave_queue();
    }
    return outcome;
  }

  /// For a rank that died while it waited. False until its turn has come.
  bool try_give_up() noexcept {
    const bool next = is_next();
    if (next) {
      leave_queue();
    }
    return next;
  }

private:
  [[nodiscard]] bool passes() const noexcept { return kind_ == LockKind::part_of_all; }
  [[nodiscard]] bool lacks_permit() const noexcept {
    return kind_ == LockKind::exclusive && !permit_.holds();
  }
  [[nodiscard]] bool is_next() const noexcept {
    return passes() || lock_->serving.load(std::memory_order_acquire) == ticket_ ||
           lock_->unordered.load();
  }

  void leave_queue() noexcept {
    if (!passes()) {
      lock_->serving.fetch_add(1);
    }
    --claim_->tickets;
  }

  Attempt try_enter() noexcept {
    if (lacks_permit()) {
      return Attempt::needs_permit;
    }
    // A plain load first, so that those who wait do not take the cache line from the holder.
    std::uint32_t holders = lock_->holders.load(std::memory_order_relaxed);
    if (kind_ == LockKind::exclusive) {
      return holders == 0 ? try_exclusive(*lock_, permit_, rank_) : Attempt::waits;
    }
    if (holders >= exclusive_bit) {
      return Attempt::waits;
    }
    ++claim_->shares;
    while (!lock_->holders.compare_exchange_weak(holders, holders + 1)) {
      if (holders >= exclusive_bit) {
        --claim_->shares;
        return Attempt::waits;
      }
    }
    return Attempt::entered;
  }

  LockWords* lock_;
  Permit permit_;
  LockClaim* claim_;
  LockKind kind_;
  int rank_;
  bool queued_ = false;
  std::uint32_t ticket_ = 0;
};

} // namespace farside::sync
