#pragma once

#include <sched.h>

#include <atomic>

namespace farside {

inline void relax_cpu() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

inline void prefetch_for_store(const void* memory) noexcept {
#if defined(__x86_64__)
  asm volatile("prefetchw (%0)" : : "r"(memory)); // the builtin would ask only to read it
#else
  __builtin_prefetch(memory, 1);
#endif
}

/// For a wait that is short unless the other side has lost its core, and then gives it ours.
class Backoff {
public:
  /// True once it has come to yielding.
  bool pause() noexcept {
    if (spins_ < 64) {
      ++spins_;
      relax_cpu();
      return false;
    }
    sched_yield();
    return true;
  }

private:
  int spins_ = 0;
};

/// One locked instruction to take and a plain store to release: half of what a mutex costs.
class SpinLock {
public:
  void lock() noexcept {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait();
    }
  }
  /// Also fails while a thread waits in `lock`, so that a polling loop cannot starve it.
  bool try_lock() noexcept {
    return waiting_.load(std::memory_order_relaxed) == 0 &&
           !held_.load(std::memory_order_relaxed) &&
           !held_.exchange(true, std::memory_order_acquire);
  }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }
  /// By some thread. For assertions.
  [[nodiscard]] bool is_held() const noexcept { return held_.load(std::memory_order_relaxed); }

private:
  [[gnu::noinline]] void wait() noexcept {
    waiting_.fetch_add(1, std::memory_order_relaxed);
    for (Backoff backoff; held_.load(std::memory_order_relaxed) ||
                          held_.exchange(true, std::memory_order_acquire);) {
      backoff.pause();
    }
    waiting_.fetch_sub(1, std::memory_order_relaxed);
  }

  std::atomic<bool> held_ = false;
  std::atomic<int> waiting_ = 0;
};

} // namespace farside
