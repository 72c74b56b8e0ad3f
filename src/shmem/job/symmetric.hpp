#pragma once

// From a symmetric address to an offset in the job's one window, which has the heap and then the
// global variables.

#include <farside/memory.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace farside::shmem {

/// What nearly every call needs of the job. All zeros while there is none.
struct Symmetric {
  std::byte* heap = nullptr;
  /// The end of the highest block so far. Beyond it there is no memory.
  std::atomic<std::size_t> heap_used = 0;
  GlobalPages globals; ///< the first, and in most executables all
};
extern constinit Symmetric symmetric [[gnu::visibility("hidden")]];

/// Nothing unless all of the bytes are symmetric.
[[nodiscard]] std::optional<std::uint64_t> find_offset(const void* memory, std::size_t bytes);
/// The same, but throws.
[[nodiscard, gnu::cold, gnu::noinline]] std::uint64_t offset_the_long_way(const void* memory,
                                                                          std::size_t bytes);

/// In place of an optional, which the compiler would pass through memory.
inline constexpr std::uint64_t unusual = UINT64_MAX;

/// `unusual` for bytes that are not symmetric, and for some that are.
[[gnu::always_inline]] inline std::uint64_t usual_offset(const void* memory,
                                                         std::size_t bytes) noexcept {
  const GlobalPages heap{{symmetric.heap, symmetric.heap_used.load(std::memory_order_relaxed)}};
  if (heap.contains(memory, bytes)) [[likely]] {
    return heap.offset_of(memory);
  }
  return symmetric.globals.contains(memory, bytes) ? symmetric.globals.offset_of(memory) : unusual;
}

[[gnu::always_inline]] inline std::uint64_t offset_of(const void* memory, std::size_t bytes) {
  const std::uint64_t offset = usual_offset(memory, bytes);
  return offset != unusual ? offset : offset_the_long_way(memory, bytes);
}

[[noreturn, gnu::cold, gnu::noinline]] void refuse_misaligned(const void* memory,
                                                              std::size_t bytes);

/// For what is read or changed atomically.
[[gnu::always_inline]] inline std::uint64_t
aligned_offset_of(const void* memory, std::size_t element, std::size_t bytes) {
  if (reinterpret_cast<std::uintptr_t>(memory) % element != 0) [[unlikely]] {
    refuse_misaligned(memory, element);
  }
  return offset_of(memory, bytes);
}

} // namespace farside::shmem
