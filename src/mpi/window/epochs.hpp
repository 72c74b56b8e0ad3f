#pragma once

#include "mpi/window/views.hpp"

#include <farside/raw_window.hpp>

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

namespace farside::mpi {

/// MPI's synchronisation calls on a native window, which is always open, and MPI's rules for what
/// may be done when. Threads may lock different targets at once; MPI has the program order all
/// other changes of epoch.
class Epochs {
public:
  /// "Unchecked" is under MPI_MODE_NOCHECK, with no lock taken.
  enum class Target : std::uint8_t { closed, started, locked, unchecked };
  using Mark = std::atomic<Target>;

  /// What the window's info keys say of locks. MPI_MODE_NOCHECK is allowed whatever they say.
  struct Locking {
    bool forbidden = false;
    bool deferred = false;
  };

  /// `window` need not be made yet. If `always_open`, operations and flushes need no epoch, and a
  /// fence may come at any time: Open MPI checks none of that on a shared window.
  Epochs(const RawWindow& window, Views& views, int ranks, bool threaded, bool always_open) noexcept
      : ranks_{static_cast<std::uint32_t>(ranks)}, threaded_{threaded},
        always_open_{always_open}, window_{window}, views_{views} {
    set_access(Access::none);
  }
  Epochs(const Epochs&) = delete;
  Epochs& operator=(const Epochs&) = delete;
  ~Epochs() { delete[] targets_.load(std::memory_order_relaxed); }

  /// Whether an operation to `rank` may start now. False for a number that is no rank.
  [[gnu::always_inline]] bool admit(int rank) noexcept {
    const auto index = static_cast<std::uint32_t>(rank);
    if (index < open_ranks_.load(std::memory_order_relaxed)) [[likely]] {
      return true;
    }
    if (index >= ranks_) {
      return false;
    }
    if (target(index) != Target::closed) [[likely]] {
      return true;
    }
    const bool fenced = access_.load(std::memory_order_relaxed) == Access::fence;
    if (fenced) {
      open_ranks_.store(ranks_, std::memory_order_relaxed);
    }
    return fenced;
  }

  /// Whether `rank` is in a passive-target epoch.
  [[nodiscard, gnu::always_inline]] bool is_locked(int rank) const noexcept {
    const auto index = static_cast<std::uint32_t>(rank);
    if (index < locked_ranks_.load(std::memory_order_relaxed)) [[likely]] {
      return true;
    }
    return index < ranks_ && target(index) >= Target::locked;
  }
  [[nodiscard]] bool is_any_locked() const noexcept {
    return locked_ranks_.load(std::memory_order_relaxed) != 0 ||
           locks_.load(std::memory_order_relaxed) != 0;
  }

  /// The short cut of an exclusive `lock` without assertions, in two steps. Null if `rank` needs
  /// the long way. `window` is this one's, which the caller has at hand sooner.
  [[nodiscard, gnu::always_inline]] Mark* mark_to_lock(int rank) const noexcept {
    return forbids_locks_.load(std::memory_order_relaxed) ? nullptr
                                                          : quiet_mark(rank, Target::closed);
  }
  [[gnu::always_inline]] void lock(const RawWindow& window, int rank, LockMode mode, Mark& mark) {
    window.lock(rank, {.mode = mode, .deferred = defers_locks_.load(std::memory_order_relaxed)})
        .detach();
    mark.store(Target::locked, std::memory_order_relaxed);
    count_locks(1);
  }
  /// The short cut of `unlock`. If true, the epoch is over, and the caller must unlock the window.
  [[gnu::always_inline]] bool try_end_lock(int rank) noexcept {
    Mark* const mark = quiet_mark(rank, Target::locked);
    if (mark != nullptr) [[likely]] {
      mark->store(Target::closed, std::memory_order_relaxed);
      count_locks(-1);
    }
    return mark != nullptr;
  }

  void require_rank(int rank) const;
  /// These explain why `admit` and `is_locked` said no.
  [[noreturn]] void refuse_access(int rank) const;
  [[noreturn]] void refuse_unlocked(int rank) const;

  void set_locking(Locking locking) noexcept;
  /// Before the window is freed: ends an epoch that other ranks may be waiting for.
  void abandon();

  void fence(int assertions);
  void lock(int type, int rank, int assertions);
  void unlock(int rank);
  void lock_all(int assertions);
  void unlock_all();
  void post(std::span<const int> origins, int assertions);
  void wait();
  [[nodiscard]] bool test();
  void start(std::vector<int> targets, int assertions);
  void complete();

private:
  /// A fence opens an epoch only if an operation follows, which then sets `open_ranks_`.
  /// `locked_each` is a lock-all begun while some ranks were locked, which locks the rest singly.
  enum class Access : std::uint8_t { none, fence, started, locked_all, unchecked_all, locked_each };

  [[nodiscard, gnu::always_inline]] Target target(std::uint32_t index) const noexcept {
    const Mark* const targets = targets_.load(std::memory_order_acquire);
    return targets != nullptr ? targets[index].load(std::memory_order_relaxed) : Target::closed;
  }
  Mark& mark(int rank);
  /// Null unless `rank` has a mark already, in that `state`, and no other kind of epoch is open.
  [[nodiscard, gnu::always_inline]] Mark* quiet_mark(int rank, Target state) const noexcept {
    Mark* const targets = targets_.load(std::memory_order_acquire);
    if (targets == nullptr || static_cast<std::uint32_t>(rank) >= ranks_ ||
        access_.load(std::memory_order_relaxed) != Access::none ||
        targets[rank].load(std::memory_order_relaxed) != state) [[unlikely]] {
      return nullptr;
    }
    return targets + rank;
  }
  void set_access(Access access) noexcept;
  void leave_fence();
  [[gnu::always_inline]] void count_locks(int change) noexcept {
    if (threaded_) [[unlikely]] {
      locks_.fetch_add(change, std::memory_order_relaxed);
    } else {
      locks_.store(locks_.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
    }
  }
  void require_no_access(bool locks_allowed) const;
  void require_exposed() const;
  void require_locks() const;

  /// All ranks while an epoch spans them all, else 0: one comparison checks rank and epoch.
  std::atomic<std::uint32_t> open_ranks_ = 0;
  std::atomic<std::uint32_t> locked_ranks_ = 0;
  const std::uint32_t ranks_;
  std::atomic<Access> access_ = Access::none;
  const bool threaded_;
  std::atomic<bool> forbids_locks_ = false;
  std::atomic<bool> defers_locks_ = false;
  /// One for each rank, made by the first lock or start.
  std::atomic<Mark*> targets_ = nullptr;
  std::atomic<int> locks_ = 0;
  const bool always_open_;
  std::atomic<bool> exposed_ = false;
  /// A start with an empty group opens no epoch, but may be completed.
  bool started_nobody_ = false;
  const RawWindow& window_;
  Views& views_;
  std::vector<int> started_;
  std::vector<int> locked_singly_; ///< by `locked_each`
};

} // namespace farside::mpi
