#pragma once

#include "core/run.hpp"

#include <farside/layout.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace farside {

/// A position in a layout, which must outlive it. Never allocates, and is cheap to construct.
class Cursor {
public:
  /// Over `layout`, or over `bytes` contiguous bytes if that is null.
  Cursor(const Layout* layout, std::size_t bytes) noexcept;

  [[nodiscard]] std::size_t remaining() const noexcept { return remaining_; }

  /// Takes the longest run of at most `most` bytes: whole blocks if one fits, else a part of one.
  /// `most` and `remaining()` are not 0.
  Run next(std::size_t most) noexcept;

  /// Copy the next `bytes`, which remain, between the layout around `base` and packed memory.
  void pack(const std::byte* base, std::byte* packed, std::size_t bytes) noexcept;
  void unpack(const std::byte* packed, std::byte* base, std::size_t bytes) noexcept;

private:
  std::size_t remaining_;
};

/// Copies `bytes` from one layout to another, each of which may be null, in one pass.
void copy_between(std::byte* to, const Layout* to_layout, const std::byte* from,
                  const Layout* from_layout, std::size_t bytes) noexcept;

/// Whether every block's length is a multiple of `element`. Constant time.
bool holds_whole_elements(const Layout& layout, std::size_t element) noexcept;

} // namespace farside
