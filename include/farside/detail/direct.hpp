#pragma once

// The direct path, which is inlined into programs. These layouts are part of the library's ABI.

#include <farside/element.hpp>
#include <farside/export.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace farside::detail {

/// A segment as the inlined code sees it. A limit of 0 sends every access to the library, which
/// is how lock-all, checking, revocation and a dead peer cost the fast path nothing.
struct DirectSegment {
  std::byte* base = nullptr;
  std::atomic<std::uint64_t> limit = 0;
  /// In shared memory. Not 0 while single atomics must take the segment's locks.
  const std::atomic<std::uint32_t>* locked = nullptr;
  /// Takes the place of `limit`, which is then 0, while operations are counted.
  std::atomic<std::uint64_t> counted_limit = 0;
};

/// Operations are told apart by size: up to 8 bytes, up to 64, and so on to 256 KiB and beyond.
inline constexpr std::size_t size_classes = 7;
[[gnu::always_inline]] constexpr std::size_t size_class(std::size_t bytes) noexcept {
  const auto power = static_cast<std::size_t>(63 - __builtin_clzll((bytes - 1) | 7)) / 3;
  return power < size_classes ? power : size_classes - 1;
}

/// One thread's operations on one segment. Only that thread writes, so no instruction is locked.
struct alignas(64) DirectTally {
  std::atomic<std::uint64_t> bytes = 0;
  std::array<std::atomic<std::uint64_t>, size_classes> operations{};

  [[gnu::always_inline]] void add(std::size_t each, std::size_t count = 1) noexcept {
    constexpr auto relaxed = std::memory_order_relaxed;
    std::atomic<std::uint64_t>& of_size = operations[size_class(each)];
    of_size.store(of_size.load(relaxed) + count, relaxed);
    bytes.store(bytes.load(relaxed) + count * each, relaxed);
  }
};

/// What one context has of one window.
struct DirectPort {
  /// For ranks `first` to `first + count - 1`, which span the caller's node.
  std::atomic<const DirectSegment*> segments = nullptr;
  std::uint32_t first = 0;
  std::uint32_t count = 0;
  /// Not 0 while a flush has more to do than order this thread's stores.
  std::atomic<std::uint32_t> attention = 0;
  /// While operations are counted, by `thread_number`: a tally for each segment, or null until the
  /// library has seen that thread.
  const std::atomic<DirectTally*>* tallies = nullptr;
};

/// A longer put or get goes to the library, which knows the fastest copy for the processor.
inline constexpr std::size_t longest_inlined_copy = std::size_t{256} << 10;

/// Where this thread tells the host's other processes that it is inside a lock-free atomic. Null
/// until the library hands one out. Slots belong to the process, not to a runtime.
extern FARSIDE_API __thread std::atomic<std::uint32_t>* announcement
    __attribute__((tls_model("initial-exec")));

/// Whether this thread has stored to a window since its last flush.
extern FARSIDE_API __thread bool has_unfenced_stores __attribute__((tls_model("initial-exec")));

/// Differs from that of every other living thread of the process. 0 until the library hands one
/// out.
extern FARSIDE_API __thread std::uint32_t thread_number __attribute__((tls_model("initial-exec")));

/// Returns `access(segment)` if all of the `bytes` at `offset` can be reached by load and store,
/// else false. Counting comes after the usual test has failed, and so costs nothing while it is
/// off.
template <class Access>
[[gnu::always_inline]] inline bool access_direct(const DirectPort& port, int rank,
                                                 std::uint64_t offset, std::size_t bytes,
                                                 Access access) noexcept {
  const std::uint32_t index = static_cast<std::uint32_t>(rank) - port.first;
  if (index >= port.count) [[unlikely]] {
    return false;
  }
  const DirectSegment& segment = port.segments.load(std::memory_order_acquire)[index];
  if (const std::uint64_t limit = segment.limit.load(std::memory_order_acquire);
      offset < limit && bytes <= limit - offset) [[likely]] {
    return access(segment);
  }
  const std::uint64_t limit = segment.counted_limit.load(std::memory_order_acquire);
  if (offset >= limit || bytes - 1 >= limit - offset) {
    return false;
  }
  DirectTally* const tallies = port.tallies[thread_number].load(std::memory_order_relaxed);
  if (tallies == nullptr || !access(segment)) {
    return false;
  }
  // Keeping `index` for this would cost the usual path a register.
  tallies[static_cast<std::uint32_t>(rank) - port.first].add(bytes);
  return true;
}

/// A put by load and store, or false.
[[gnu::always_inline]] inline bool put_direct(const DirectPort& port, int rank,
                                              std::uint64_t offset, const void* source,
                                              std::size_t bytes) noexcept {
  return access_direct(
      port, rank, offset, bytes, [&](const DirectSegment& segment) __attribute__((always_inline)) {
        std::memmove(segment.base + offset, source, bytes);
        has_unfenced_stores = true;
        return true;
      });
}

/// A get, likewise.
[[gnu::always_inline]] inline bool get_direct(const DirectPort& port, int rank,
                                              std::uint64_t offset, void* result,
                                              std::size_t bytes) noexcept {
  return access_direct(
      port, rank, offset, bytes, [&](const DirectSegment& segment) __attribute__((always_inline)) {
        std::memmove(result, segment.base + offset, bytes);
        return true;
      });
}

/// Makes this thread's earlier stores visible before its later loads and stores.
[[gnu::always_inline]] inline void full_fence() noexcept {
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
  // Cheaper than mfence. At the far end of the red zone a live value seldom has to wait for it,
  // and beyond that Valgrind would report the access.
  asm volatile("lock addl $0, -128(%%rsp)" ::: "memory", "cc");
#elif defined(__SANITIZE_THREAD__)
  static std::atomic<int> word; // ThreadSanitizer does not model fences
  word.fetch_add(0);
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// Makes this thread's earlier stores visible before its later ones.
[[gnu::always_inline]] inline void order_direct_writes() noexcept {
#if defined(__SANITIZE_THREAD__)
  full_fence();
#else
  std::atomic_thread_fence(std::memory_order_release);
#endif
}

/// Keeps this thread's later loads and stores behind its earlier loads, which makes a direct get
/// complete. x86 does so by itself, but Arm may fetch a result after what follows it.
[[gnu::always_inline]] inline void complete_loads() noexcept {
#if !defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
  std::atomic_thread_fence(std::memory_order_acquire);
#endif
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

/// All that a flush has to do for the direct path.
[[gnu::always_inline]] inline void complete_direct() noexcept {
#if defined(__x86_64__)
  // Loads and locked instructions are complete already, and so is any store that another thread
  // made before it synchronised with this one. A second locked instruction would double the cost.
  if (!has_unfenced_stores) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return;
  }
  has_unfenced_stores = false;
#endif
  full_fence();
}

/// Runs `update` on the word at `target`, unless the segment needs locks or it is misaligned.
template <class Word, class Update>
[[gnu::always_inline]] inline bool lock_free(const std::atomic<std::uint32_t>& locked,
                                             std::byte* target, Update update) noexcept {
  std::atomic<std::uint32_t>* const slot = announcement;
  if (slot == nullptr || reinterpret_cast<std::uintptr_t>(target) % sizeof(Word) != 0)
      [[unlikely]] {
    return false;
  }
  // Whoever sets `locked` then calls membarrier, which stands in for a fence between this store
  // and the load, and waits for the slot to clear. See src/data/atomicity.cpp.
  slot->store(1, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const bool free = locked.load(std::memory_order_acquire) == 0; // after what was done under locks
  if (free) [[likely]] {
    update(std::atomic_ref<Word>{*reinterpret_cast<Word*>(target)});
  }
  slot->store(0, std::memory_order_release);
  return free;
}

template <class Word> [[gnu::always_inline]] inline Word load_word(const void* from) noexcept {
  Word word;
  std::memcpy(&word, from, sizeof word);
  return word;
}

/// Returns `use` of an unsigned integer of that many bytes, or false if there is none.
template <class Use> [[gnu::always_inline]] inline bool with_word_of(std::size_t bytes, Use use) {
  if (bytes == 8) [[likely]] {
    return use(std::uint64_t{});
  }
  return bytes == 4   ? use(std::uint32_t{})
         : bytes == 2 ? use(std::uint16_t{})
                      : bytes == 1 && use(std::uint8_t{});
}

/// Whether `op` on one `type` is a single instruction.
constexpr bool is_instruction(ElementType type, Op op) noexcept {
  return op == Op::sum ? is_integer(type)
                       : (op == Op::replace || op == Op::no_op) && type <= ElementType::float64;
}

/// One of the operations that `is_instruction` accepts. `result` may be null.
template <class Word>
[[gnu::always_inline]] inline bool try_fetch(const std::atomic<std::uint32_t>& locked,
                                             std::byte* target, Op op, const void* source,
                                             void* result) noexcept {
  return lock_free<Word>(
      locked, target, [&](std::atomic_ref<Word> word) __attribute__((always_inline, flatten)) {
        const Word old = op == Op::sum       ? word.fetch_add(load_word<Word>(source))
                         : op == Op::replace ? word.exchange(load_word<Word>(source))
                                             : word.load();
        if (result != nullptr) {
          std::memcpy(result, &old, sizeof old);
        }
      });
}

template <class Word>
[[gnu::always_inline]] inline bool try_compare_swap(const std::atomic<std::uint32_t>& locked,
                                                    std::byte* target, const void* expected,
                                                    const void* desired, void* result) noexcept {
  return lock_free<Word>(
      locked, target, [&](std::atomic_ref<Word> word) __attribute__((always_inline, flatten)) {
        Word old = load_word<Word>(expected);
        word.compare_exchange_strong(old, load_word<Word>(desired));
        std::memcpy(result, &old, sizeof old);
      });
}

} // namespace farside::detail
