#pragma once

#include "core/sanitizer.hpp"

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace farside {

template <class Word>
[[gnu::always_inline]] inline void store_word(std::byte* to, const std::byte* from) noexcept {
  Word word = 0;
  std::memcpy(&word, from, sizeof word);
  // Both are the same instruction, but the sanitizer takes only the first for whole.
  if (under_thread_sanitizer && reinterpret_cast<std::uintptr_t>(to) % sizeof word == 0) {
    __atomic_store_n(reinterpret_cast<Word*>(to), word, __ATOMIC_RELAXED);
  } else {
    std::memcpy(to, &word, sizeof word);
  }
}

/// Stores one element of a put. OpenSHMEM programs poll the words that are put to them, so a word
/// gets one store, where `memmove` may write it in parts or twice.
[[gnu::always_inline]] inline void store_element(std::byte* to, const std::byte* from,
                                                 std::size_t size) noexcept {
  switch (size) {
  case 1: return store_word<std::uint8_t>(to, from);
  case 2: return store_word<std::uint16_t>(to, from);
  case 4: return store_word<std::uint32_t>(to, from);
  case 8: return store_word<std::uint64_t>(to, from);
  default: std::memmove(to, from, size);
  }
}

} // namespace farside
