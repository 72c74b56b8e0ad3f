#pragma once

#include "data/run.hpp"

#include <farside/detail/direct.hpp>

#include <cstddef>
#include <cstdint>

namespace farside {

/// Single elements all over one segment, with their operands and the places of their results: one
/// rank's share of a list, or the words of one command. A buffer that is not used is null.
struct Scattered {
  std::size_t count = 0;
  std::size_t size = 0;               ///< of each
  const std::byte* offsets = nullptr; ///< of 64 bits each
  std::size_t offset_stride = sizeof(std::uint64_t);
  /// Where each one's operands and result are in their buffers. Null: one after another.
  const std::uint32_t* positions = nullptr;
  const std::byte* source = nullptr;
  const std::byte* expected = nullptr;
  std::size_t operand_stride = 0; ///< 0 if one operand serves all
  std::byte* result = nullptr;

  [[nodiscard]] std::uint64_t offset(std::size_t i) const noexcept {
    return detail::load_word<std::uint64_t>(offsets + i * offset_stride);
  }
  [[nodiscard]] std::byte* target_of(std::byte* base, std::size_t i) const noexcept {
    return displaced(base, static_cast<std::int64_t>(offset(i)));
  }
  [[nodiscard]] std::size_t position(std::size_t i) const noexcept {
    return positions != nullptr ? positions[i] : i;
  }
  [[nodiscard]] const std::byte* source_of(std::size_t i) const noexcept {
    return source != nullptr ? source + position(i) * operand_stride : nullptr;
  }
  [[nodiscard]] const std::byte* expected_of(std::size_t i) const noexcept {
    return expected != nullptr ? expected + position(i) * operand_stride : nullptr;
  }
  [[nodiscard]] std::byte* result_of(std::size_t i) const noexcept {
    return result != nullptr ? result + position(i) * size : nullptr;
  }

  [[nodiscard]] Scattered first(std::size_t some) const noexcept {
    Scattered part = *this;
    part.count = some < count ? some : count;
    return part;
  }
  /// Drops the first `some`, which it has.
  void skip(std::size_t some) noexcept {
    if ((count -= some) == 0) {
      return;
    }
    if (positions != nullptr) {
      positions += some;
    } else {
      source = source_of(some);
      expected = expected_of(some);
      result = result_of(some);
    }
    offsets += some * offset_stride;
  }
};

/// Calls `body` with `size`, as a constant if it is a usual one, so that a copy needs no call.
template <class Body>
[[gnu::always_inline]] inline void with_usual_size(std::size_t size, Body body) {
  if (size == 8) [[likely]] {
    body(std::integral_constant<std::size_t, 8>{});
  } else if (size == 4) {
    body(std::integral_constant<std::size_t, 4>{});
  } else if (size == 16) {
    body(std::integral_constant<std::size_t, 16>{});
  } else {
    body(size);
  }
}

} // namespace farside
