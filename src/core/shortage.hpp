#pragma once

// What to do when the heap has no room, for steps that other ranks depend on and that therefore
// cannot simply fail.

#include <farside/error.hpp>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <new>
#include <thread>

namespace farside {

/// Made at load time: copying an Error allocates nothing, but making one does.
inline const Error out_of_memory_error{ErrorCode::out_of_memory, "the process is out of memory"};

/// One run of failed allocations.
class Shortage {
public:
  /// Sets memory aside, unless there is some already, so that a rank whose heap is full can still
  /// tell the others. It is never touched, and so costs only address space.
  static void prepare() noexcept {
    if (reserve().load(std::memory_order_relaxed) == nullptr) {
      std::free(reserve().exchange(std::malloc(reserve_bytes)));
    }
  }

  /// Gives up the reserve, and from the second time on waits for other threads to free something.
  /// False once that has gone on for about a second.
  [[gnu::cold]] bool relieve() noexcept {
    std::free(reserve().exchange(nullptr));
    std::this_thread::sleep_for(std::chrono::milliseconds{attempts_});
    return ++attempts_ <= most_attempts;
  }

private:
  static constexpr std::size_t reserve_bytes = std::size_t{2} << 20;
  static constexpr int most_attempts = 45;

  static std::atomic<void*>& reserve() noexcept {
    static std::atomic<void*> block = nullptr; // one for the process, as the heap is
    return block;
  }

  int attempts_ = 0;
};

/// Runs `work` again after each std::bad_alloc, which it passes on only if the shortage lasts.
/// `work` must be safe to repeat after it has thrown.
template <class Work> decltype(auto) persist(Work&& work) {
  for (Shortage shortage;;) {
    try {
      return work();
    } catch (const std::bad_alloc&) {
      if (!shortage.relieve()) {
        throw;
      }
    }
  }
}

/// For a container whose changes cannot be repeated or undone.
template <class T> struct PersistentAllocator {
  using value_type = T;

  PersistentAllocator() = default;
  template <class Other>
  PersistentAllocator(const PersistentAllocator<Other>& /*other*/) noexcept {}

  T* allocate(std::size_t count) {
    return persist([count] { return std::allocator<T>{}.allocate(count); });
  }
  void deallocate(T* first, std::size_t count) noexcept {
    std::allocator<T>{}.deallocate(first, count);
  }
  friend bool operator==(PersistentAllocator, PersistentAllocator) noexcept { return true; }
};

} // namespace farside
