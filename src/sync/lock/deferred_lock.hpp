#pragma once

#include "sync/lock/rank_locks.hpp"

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace farside::sync {

class DeferredLock;

/// Which threads of a runtime have deferred a lock, and where. Locks must be granted in the order
/// in which a thread took them, or a program that is free of deadlock might not be. Thread-safe.
class Deferrals {
public:
  [[nodiscard]] bool any() const noexcept { return count_.load(std::memory_order_relaxed) != 0; }
  /// Waits for the grant of the lock that this thread has deferred, on whichever window.
  void force_own();

  /// `lifetime` keeps `lock` alive.
  void add(DeferredLock& lock, const std::weak_ptr<const void>& lifetime);
  void remove(const DeferredLock& lock) noexcept;

private:
  struct Entry {
    std::thread::id thread;
    DeferredLock* lock;
    std::weak_ptr<const void> lifetime;
  };

  std::atomic<std::size_t> count_ = 0;
  std::mutex mutex_; ///< of the entries
  std::vector<Entry> entries_;
};

/// A window's one lock on another node that was taken but not yet asked for, and the operations
/// that wait to ride with the request. Thread-safe.
class DeferredLock {
public:
  DeferredLock(RankLocks& rank_locks, detail::Port& port, Deferrals& deferrals) noexcept
      : rank_locks_{rank_locks}, port_{port}, deferrals_{deferrals} {}

  [[nodiscard]] bool is_pending() const noexcept { return rank_.load() != no_rank; }

  /// False if the lock has to be asked for at once.
  bool try_defer(int rank, LockKind kind);
  /// Asks at once. Another thread's deferred lock on that rank goes first, and no new one starts
  /// meanwhile: our operations would ride with it, and so wait for the very lock that we hold.
  void acquire_instead(int rank, LockKind kind);
  /// No lock is deferred between these two. They nest.
  void bar() noexcept;
  void unbar() noexcept;
  /// Keeps a small operation to ride with the request. False if it cannot.
  bool try_keep(const detail::Transfer& transfer);

  /// Waits for the grant, if the lock on `rank`, or on `any_rank`, is deferred. A local completion
  /// need not, unless a result waits behind it.
  void force(int rank, Completion completion = Completion::remote);
  /// The same, and true if the unlock went along too.
  bool force_and_unlock(int rank);
  /// The same if this thread deferred it. Another's might wait for the lock that we are to take.
  void force_own();
  /// For a window that ends before the lock was asked for.
  void drop() noexcept;

private:
  template <class Concerns> bool resolve(Concerns concerns, Completion completion, bool unlock);

  RankLocks& rank_locks_;
  detail::Port& port_;
  Deferrals& deferrals_;

  std::mutex mutex_; ///< of the rest; never held while waiting
  std::atomic<int> rank_ = no_rank;
  LockKind kind_ = LockKind::exclusive;
  std::thread::id thread_;
  bool forcing_ = false; ///< one thread is asking for it, and alone touches the riders
  int bars_ = 0;
  std::size_t room_ = 0;
  std::vector<detail::Transfer> riders_;
  Bytes operands_; ///< the riders point into it, so it never grows
};

} // namespace farside::sync
