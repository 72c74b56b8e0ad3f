#pragma once

#include "sync/lock/deferred_lock.hpp"

#include <atomic>
#include <mutex>
#include <unordered_map>

namespace farside::sync {

/// A shared lock on every rank: each taken on first touch, or all at once, as permit.hpp explains.
/// Calls nest, and everything is held until the last unlock. Thread-safe.
class LockAll {
public:
  LockAll(RankLocks& rank_locks, const Arbitration& arbitration, DeferredLock& deferred,
          detail::Ports& ports) noexcept
      : rank_locks_{rank_locks}, arbitration_{arbitration}, deferred_{deferred}, ports_{ports},
        parts_{ports.first().parts()} {}

  void lock(LockAllOptions options);
  void unlock();
  [[nodiscard]] bool is_locked() const noexcept { return count_ != 0; }

  /// Takes `rank`'s lock, if this is its first touch.
  void touch(int rank);
  /// Whether `claim`, on the lock of `rank`, has a share beside this one's.
  [[nodiscard]] bool has_other_share(int rank, const LockClaim& claim);

private:
  enum class AtOnce : std::uint8_t { no, changing, held };

  void begin_touching();
  void hold_at_once();
  void take_at_once();
  /// Returns a rank whose writer has outlasted `patience`, or `no_rank` if all is held.
  int withdraw_permits(std::chrono::milliseconds patience) const;
  /// Undoes one `lock`.
  void let_go();
  [[noreturn]] void fail_unlocked() const;

  RankLocks& rank_locks_;
  const Arbitration& arbitration_;
  DeferredLock& deferred_;
  detail::Ports& ports_;
  const detail::Port::Parts& parts_;
  std::atomic<int> last_touched_ = no_rank; ///< spares a run of operations the mutex

  std::mutex mutex_; ///< of the rest; never held while waiting
  std::atomic<int> count_ = 0;
  AtOnce at_once_ = AtOnce::no;
  bool touching_ = false;
  std::unordered_map<int, bool> touched_; ///< false while a thread is taking it
};

} // namespace farside::sync
