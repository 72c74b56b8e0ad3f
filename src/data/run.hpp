#pragma once

#include <cstddef>
#include <cstdint>

namespace farside {

/// `count` blocks of `length` bytes, the first at `offset` and each `stride` after the last.
/// Every layout is a sequence of these, and one is all that a command on the wire describes.
struct Run {
  std::int64_t offset = 0;
  std::uint64_t length = 0;
  std::uint64_t count = 1;
  std::int64_t stride = 0;

  [[nodiscard]] std::uint64_t bytes() const noexcept { return length * count; }
  [[nodiscard]] std::int64_t offset_of(std::uint64_t block) const noexcept {
    return offset + static_cast<std::int64_t>(block) * stride;
  }
};

/// Copies `count` blocks of `length` bytes. Short blocks are copied without a call each.
void copy_blocks(std::byte* to, std::int64_t to_stride, const std::byte* from,
                 std::int64_t from_stride, std::size_t length, std::size_t count) noexcept;

/// `base + offset`, also for a null base with absolute offsets, as under MPI_BOTTOM.
template <class Byte> Byte* displaced(Byte* base, std::int64_t offset) noexcept {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<Byte*>(reinterpret_cast<std::uintptr_t>(base) +
                                 static_cast<std::uintptr_t>(offset));
}

} // namespace farside
