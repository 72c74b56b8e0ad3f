#pragma once

// Memory that the other ranks of a host can map, so that a window created over it takes the
// direct path. These calls are local, thread-safe, and need no runtime. A forked child has its
// own copy, as of any other memory. What `ulimit -f` lets no file hold is ordinary private memory.

#include <farside/export.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <new>
#include <span>

namespace farside {

/// Reserved at once, and not initialised. `alignment` is a power of two. Throws `out_of_memory`.
[[nodiscard]] FARSIDE_API void* allocate_memory(std::size_t bytes, std::size_t alignment = 64);
/// Null is ignored. Throws `invalid_argument` for anything else that is not a live allocation.
FARSIDE_API void free_memory(void* memory);
/// Whether `memory` points into the memory behind `allocate_memory`.
[[nodiscard]] FARSIDE_API bool owns_memory(const void* memory) noexcept;

/// Pages of the executable's global and static variables, and their offset in a window's segment.
struct GlobalPages {
  std::span<std::byte> memory;
  std::uint64_t offset = 0;

  /// Whether all of these bytes lie in `memory`.
  [[nodiscard]] bool contains(const void* first, std::size_t bytes) const noexcept {
    const std::uint64_t at = offset_of(first) - offset;
    return at < memory.size() && bytes <= memory.size() - at;
  }
  /// For a byte that does.
  [[nodiscard]] std::uint64_t offset_of(const void* byte) const noexcept {
    return offset + (reinterpret_cast<std::uintptr_t>(byte) -
                     reinterpret_cast<std::uintptr_t>(memory.data()));
  }
};

/// Moves those variables to such memory, with their addresses and values, once and for good. The
/// first window with `WindowOptions::globals` does that too, but it is safest before any other
/// thread runs.
FARSIDE_API void share_globals();

/// For containers: `std::vector<double, farside::Allocator<double>>`.
template <class T> struct Allocator {
  using value_type = T;

  Allocator() = default;
  template <class U> explicit(false) Allocator(const Allocator<U>& /*other*/) noexcept {}

  [[nodiscard]] T* allocate(std::size_t count) {
    if (count > std::numeric_limits<std::size_t>::max() / sizeof(T)) {
      throw std::bad_array_new_length{};
    }
    return static_cast<T*>(allocate_memory(count * sizeof(T), alignof(T) > 64 ? alignof(T) : 64));
  }
  void deallocate(T* memory, std::size_t /*count*/) { free_memory(memory); }

  friend bool operator==(const Allocator&, const Allocator&) = default;
};

} // namespace farside
