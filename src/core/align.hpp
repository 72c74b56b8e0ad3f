#pragma once

// Rounding to a power of two.

#include <cstdint>

namespace farside {

inline constexpr std::uint32_t cache_line = 64;

constexpr std::uint64_t align_down(std::uint64_t value, std::uint64_t alignment) noexcept {
  return value & ~(alignment - 1);
}

/// The caller rules out overflow.
constexpr std::uint64_t align_up(std::uint64_t value, std::uint64_t alignment) noexcept {
  return align_down(value + alignment - 1, alignment);
}

} // namespace farside
