#pragma once

// One side of a strided transfer or collective.

#include "shmem/calls/call.hpp"
#include "shmem/job/executable.hpp"
#include "shmem/job/symmetric.hpp"

#include <farside/layout.hpp>

namespace farside::shmem {

inline Layout layout_of(const Blocks& blocks, std::ptrdiff_t stride) {
  const Dimension dimension{blocks.count, stride};
  return Layout::strided(blocks.element, blocks.length, {&dimension, 1});
}

/// The bytes from the lowest that a layout touches around `base` to the highest.
struct Extent {
  Extent(const void* base, const Layout& layout) noexcept
      : first{static_cast<const std::byte*>(base) + layout.lower_bound()},
        bytes{static_cast<std::size_t>(layout.upper_bound() - layout.lower_bound())} {}
  Extent(const void* base, std::size_t its_bytes) noexcept : first{base}, bytes{its_bytes} {}

  /// Throws unless it is symmetric, or empty.
  void check() const {
    if (bytes != 0) {
      (void)offset_of(first, bytes);
    }
  }
  /// The same, but a constant will do.
  void check_readable() const {
    if (usual_offset(first, bytes) == unusual && !is_constant(first, bytes)) {
      check();
    }
  }

  const void* first;
  std::size_t bytes;
};

} // namespace farside::shmem
