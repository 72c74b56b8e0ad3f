#pragma once

#include "core/spin.hpp"
#include "memory/announcements.hpp"

#include <farside/detail/direct.hpp>

#include <atomic>
#include <cstdint>
#include <utility>

namespace farside {

/// A spin lock that one busy thread can enter with no locked instruction, which costs more than
/// appending an operation to a batch does. That thread announces itself with a plain store; any
/// other that takes the lock first ends the favour, and pays for a membarrier.
class BiasedLock {
public:
  void lock() noexcept {
    spin_.lock();
    exclude_favorite();
  }
  bool try_lock() noexcept {
    const bool taken = spin_.try_lock();
    if (taken) {
      exclude_favorite();
    }
    return taken;
  }
  void unlock() noexcept { spin_.unlock(); }
  /// By some thread. For assertions.
  [[nodiscard]] bool is_held() const noexcept { return spin_.is_held(); }

  /// Runs `step` as if under the lock, if this thread is the favourite. It must be short, and do
  /// no atomic on a window. False if it did not run, or returned false.
  template <class Step> [[gnu::always_inline]] bool as_favorite(Step step) noexcept {
    Slot* const slot = detail::announcement;
    if (slot == nullptr) [[unlikely]] {
      return false;
    }
    slot->store(1, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst); // the membarrier does the rest
    const bool done = favorite_.load(std::memory_order_acquire) == slot && step();
    slot->store(0, std::memory_order_release);
    return done;
  }

  /// Runs `step` as the favourite, or else under the lock. Returns what it returned last, and so
  /// may run it twice if that is false.
  template <class Step> [[gnu::always_inline]] bool run(Step step) noexcept {
    if (as_favorite(step)) {
      return true;
    }
    lock();
    const bool done = step();
    if (done) {
      note_step();
    }
    unlock();
    return done;
  }

  /// Under the lock, after a step that `as_favorite` could have run. A long series of them by one
  /// thread earns the favour, so that a lock that is really shared sees few membarriers.
  void note_step() noexcept {
    if (std::exchange(candidate_, detail::announcement) != detail::announcement) {
      series_ = 0;
    } else if (++series_ == series_for_favor) {
      series_ = 0;
      favorite_.store(candidate_, std::memory_order_relaxed);
      claim_announcement();
    }
  }

private:
  using Slot = std::atomic<std::uint32_t>;
  static constexpr unsigned series_for_favor = 512;

  [[gnu::always_inline]] void exclude_favorite() noexcept {
    if (const Slot* slot = favorite_.load(std::memory_order_relaxed);
        slot != nullptr && slot != detail::announcement) [[unlikely]] {
      end_favor(*slot);
    }
  }
  [[gnu::noinline]] void end_favor(const Slot& slot) noexcept {
    favorite_.store(nullptr, std::memory_order_relaxed);
    fence_own_announcers();
    for (Backoff backoff; slot.load(std::memory_order_acquire) != 0;) {
      backoff.pause();
    }
  }

  SpinLock spin_;
  std::atomic<const Slot*> favorite_ = nullptr;
  const Slot* candidate_ = nullptr;
  unsigned series_ = 0;
};

} // namespace farside
