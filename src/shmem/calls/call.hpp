#pragma once

// What the generated entry points pass on. The headers of this folder are all that they include, so
// those stay light.

#include <shmem.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace farside::shmem {

/// A routine that works through a context.
struct Call {
  const char* name;
  shmem_ctx_t context;
};

/// Saturates, so that an overflow ends as a range error.
constexpr std::size_t bytes_of(std::size_t count, std::size_t size) noexcept {
  std::size_t bytes = 0;
  return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/// The unsigned integer with the bits of a `T`, so that many types share one function.
template <class T>
using Bits = std::conditional_t<
    sizeof(T) == 1, std::uint8_t,
    std::conditional_t<sizeof(T) == 2, std::uint16_t,
                       std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>>;

/// Evenly spaced blocks on both sides. All but `element` count in elements.
struct Blocks {
  std::size_t element;
  std::ptrdiff_t dest_stride;
  std::ptrdiff_t source_stride;
  std::size_t length;
  std::size_t count;
};

} // namespace farside::shmem
