#pragma once

// What the operations of atomics compute, for the library's kernels and for the inlined path.

#include <farside/detail/direct.hpp>
#include <farside/element.hpp>

#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace farside::detail {

template <std::size_t size>
using UnsignedWord = std::conditional_t<
    size == 1, std::uint8_t,
    std::conditional_t<size == 2, std::uint16_t,
                       std::conditional_t<size == 4, std::uint32_t, std::uint64_t>>>;

/// Integers come here unsigned unless their sign matters, so that they wrap.
template <class T, Op op> [[gnu::always_inline]] inline T combine(T a, T b) noexcept {
  if constexpr (op == Op::sum) {
    return static_cast<T>(a + b);
  } else if constexpr (op == Op::product && std::is_integral_v<T>) {
    return static_cast<T>(1U * a * b); // two uint16 would be multiplied as int, and overflow
  } else if constexpr (op == Op::product) {
    return a * b;
  } else if constexpr (op == Op::min) {
    return b < a ? b : a;
  } else if constexpr (op == Op::max) {
    return a < b ? b : a;
  } else if constexpr (op == Op::logical_and) {
    return combine<T, Op::bit_and>(a != 0, b != 0);
  } else if constexpr (op == Op::logical_or) {
    return (a | b) != 0;
  } else if constexpr (op == Op::logical_xor) {
    return (a != 0) != (b != 0);
  } else if constexpr (op == Op::bit_and) {
    return a & b;
  } else if constexpr (op == Op::bit_or) {
    return a | b;
  } else {
    static_assert(op == Op::bit_xor);
    return a ^ b;
  }
}

/// Replaces `word` by `next(word)`, and returns what it held. If that changes nothing, as most
/// minima do not, nothing is written, and the cache line stays shared.
template <class Word, class Next>
[[gnu::always_inline]] inline Word update_word(std::atomic_ref<Word> word, Next next) noexcept {
  Word old = word.load();
  Word wanted = next(old);
  if (wanted == old && has_unfenced_stores) [[unlikely]] { // a mere load could pass them
    has_unfenced_stores = false;
    full_fence();
    old = word.load();
    wanted = next(old);
  }
  while (wanted != old && !word.compare_exchange_weak(old, wanted)) {
    wanted = next(old);
  }
  return old;
}

/// Whether `op` on one `T` is inlined as a loop around compare-and-swap.
template <class T, Op op>
concept Combined =
    std::is_arithmetic_v<T> && WordSized<T> && !is_instruction(element_type_of<T, op>(), op);

/// As `try_fetch`, for those.
template <Op op, class T>
[[gnu::always_inline]] inline bool try_combine(const std::atomic<std::uint32_t>& locked,
                                               std::byte* target, T value, void* result) noexcept {
  using Word = UnsignedWord<sizeof(T)>;
  using Operand =
      std::conditional_t<std::is_integral_v<T> && op != Op::min && op != Op::max, Word, T>;
  return lock_free<Word>(
      locked, target, [&](std::atomic_ref<Word> word) __attribute__((always_inline)) {
        const Word old = update_word(word, [value](Word held) {
          return std::bit_cast<Word>(
              combine<Operand, op>(std::bit_cast<Operand>(held), std::bit_cast<Operand>(value)));
        });
        if (result != nullptr) {
          std::memcpy(result, &old, sizeof old);
        }
      });
}

} // namespace farside::detail
