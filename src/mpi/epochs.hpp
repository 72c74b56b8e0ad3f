#pragma once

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
  Epochs(const RawWindow& window, int rank, int ranks, bool threaded) noexcept
      : ranks_{static_cast<std::uint32_t>(ranks)}, threaded_{threaded}, rank_{rank}, window_{
                                                                                         window} {}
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
    if (access_.load(std::memory_order_relaxed) == Access::fence) {
      open_ranks_.store(ranks_, std::memory_order_relaxed);
      return true;
    }
    return target(index) != Target::closed;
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

  /// The short cuts of an exclusive `lock` without assertions, and of its `unlock`. False if they
  /// have done nothing. `window` is this one's, which the caller has at hand sooner.
  [[gnu::always_inline]] bool try_lock(const RawWindow& window, int rank) {
    std::atomic<Target>* const state = quiet_mark(rank);
    if (state == nullptr || state->load(std::memory_order_relaxed) != Target::closed) [[unlikely]] {
      return false;
    }
    window.lock(rank, {.deferred = rank != rank_}).detach();
    state->store(Target::locked, std::memory_order_relaxed);
    count_locks(1);
    return true;
  }
  [[gnu::always_inline]] bool try_unlock(const RawWindow& window, int rank) {
    std::atomic<Target>* const state = quiet_mark(rank);
    if (state == nullptr || state->load(std::memory_order_relaxed) != Target::locked) [[unlikely]] {
      return false;
    }
    state->store(Target::closed, std::memory_order_relaxed);
    count_locks(-1);
    window.unlock(rank);
    return true;
  }

  void require_rank(int rank) const;
  /// These explain why `admit` and `is_locked` said no.
  [[noreturn]] void refuse_access(int rank) const;
  [[noreturn]] void refuse_unlocked(int rank) const;
  /// Throws unless the window may be freed.
  void require_closed() const;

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
  enum class Access : std::uint8_t { none, fence, started, locked_all, unchecked_all };
  /// "Unchecked" is under MPI_MODE_NOCHECK, with no lock taken.
  enum class Target : std::uint8_t { closed, started, locked, unchecked };

  [[nodiscard]] Target target(std::uint32_t index) const noexcept {
    const std::atomic<Target>* const targets = targets_.load(std::memory_order_acquire);
    return targets != nullptr ? targets[index].load(std::memory_order_relaxed) : Target::closed;
  }
  std::atomic<Target>& mark(int rank);
  /// Null unless `rank` has a mark already, and no other kind of epoch is open.
  [[nodiscard]] std::atomic<Target>* quiet_mark(int rank) const noexcept {
    std::atomic<Target>* const targets = targets_.load(std::memory_order_acquire);
    return targets != nullptr && static_cast<std::uint32_t>(rank) < ranks_ &&
                   access_.load(std::memory_order_relaxed) == Access::none
               ? targets + rank
               : nullptr;
  }
  void set_access(Access access) noexcept;
  void leave_fence();
  void count_locks(int change) noexcept {
    if (threaded_) {
      locks_.fetch_add(change, std::memory_order_relaxed);
    } else {
      locks_.store(locks_.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
    }
  }
  void require_no_access(bool locks_allowed) const;
  void require_exposed() const;

  /// All ranks while an epoch spans them all, else 0: one comparison checks rank and epoch.
  std::atomic<std::uint32_t> open_ranks_ = 0;
  std::atomic<std::uint32_t> locked_ranks_ = 0;
  const std::uint32_t ranks_;
  std::atomic<Access> access_ = Access::none;
  const bool threaded_;
  std::atomic<bool> exposed_ = false;
  /// One for each rank, made by the first lock or start.
  std::atomic<std::atomic<Target>*> targets_ = nullptr;
  std::atomic<int> locks_ = 0;
  const int rank_;
  const RawWindow& window_;
  std::vector<int> started_;
};

} // namespace farside::mpi
