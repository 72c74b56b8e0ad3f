#pragma once

// A window's locks where the cards have atomics, with no part for any target's CPU. Every rank,
// the owner too, works the words by the card. tests/models/card_lock.pml is the model.
//
// A lock's word has the writer, and counts readers and those in the queue. So one atomic both tries
// the lock and sees whether anybody came first. The queue has tickets, as in contender.hpp. They
// only make it fair, so one that is not used, being a dead or stopped rank's, can be skipped.
//
// A lock-all that holds at once counts itself at each of a few guards, and a writer at any one of
// them. Each sees the other's count in the same word, so at least one of them gives way.

#include "sync/lock/contender.hpp"
#include "sync/lock/ledger.hpp"
#include "window/access/port.hpp"
#include "window/native/pacer.hpp"
#include "window/native/words.hpp"

#include <mutex>
#include <unordered_map>

namespace farside::sync {

/// Thread-safe. Uncontended, each acquisition is one round trip, and no release waits.
class CardLocks {
public:
  CardLocks(detail::Port& port, Ledger& ledger) noexcept
      : port_{port}, courier_{port.parts().courier}, ledger_{ledger} {}

  void acquire(int rank, LockKind kind);
  /// The caller's operations are complete.
  void release(int rank, LockMode mode);
  /// Holds nothing if it throws.
  void acquire_all();
  void release_all();

private:
  /// The sums over some guards.
  struct Guarded {
    std::uint64_t writers = 0;
    std::uint64_t waiting = 0; ///< writers that a lock-all has kept out
  };
  class Suspicion;

  Attempt enter(int rank, LockKind kind);
  /// `seen` is the lock's word as it was last found. Without a turn, it gives way to any queue.
  Attempt try_enter(int rank, LockKind kind, bool has_turn, std::uint64_t& seen);
  Attempt try_exclusive(int rank, bool has_turn, std::uint64_t& seen);
  Attempt await_turn(int rank, LockKind kind, std::uint64_t ticket);
  void await_no_lock_all();

  [[nodiscard]] int guard_count() const noexcept;
  [[nodiscard]] int guard_rank(int number) const noexcept;
  /// The nearest that is not lost.
  [[nodiscard]] int own_guard() const;
  /// Adds `amount` at every guard, and has `suspicion` look into those with writers.
  Guarded add_at_guards(std::uint64_t amount, Suspicion* suspicion);

  /// Throws if one of their ranks is lost.
  void exchange(std::span<detail::WordOp> ops, const char* call);
  void subtract(int rank, std::size_t word, std::uint64_t amount);
  /// The same for what a claim has added.
  void end_claim(int rank, Claim claim);

  detail::Port& port_;
  const team::Courier& courier_;
  Ledger& ledger_;

  std::mutex mutex_;                    ///< of the rest
  std::unordered_map<int, int> guards_; ///< where this rank is counted as each rank's writer
};

} // namespace farside::sync
