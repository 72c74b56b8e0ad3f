#pragma once

#include <farside/export.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>

namespace farside {

namespace detail {
struct LayoutData;
}

/// `count` copies, each `stride` after the one before. The stride may be negative.
struct Dimension {
  std::size_t count = 0;
  std::ptrdiff_t stride = 0;
};

struct Block {
  std::ptrdiff_t offset = 0;
  std::size_t length = 0;
};

/// Which bytes around an address take part in a transfer, and in which order.
///
/// A layout is immutable and cheap to copy, and may be destroyed while an operation uses it.
/// The factories count in elements of `T`; everything else counts in bytes. All throw
/// `limit_exceeded` past the limits below, and `invalid_argument` if an offset overflows.
class FARSIDE_API Layout {
public:
  /// Dimensions that remain after contiguous ones have been merged.
  static constexpr std::size_t max_dimensions = 32;
  /// Blocks that remain after adjacent and evenly spaced ones have been merged.
  static constexpr std::size_t max_blocks = std::size_t{1} << 27;

  /// No bytes.
  Layout() = default;

  template <class T = std::byte> static Layout contiguous(std::size_t length) {
    return strided(sizeof(T), length, {});
  }
  /// Blocks of `length` elements, repeated along `dimensions`, the fastest first.
  template <class T = std::byte>
  static Layout strided(std::size_t length, std::span<const Dimension> dimensions) {
    return strided(sizeof(T), length, dimensions);
  }
  template <class T = std::byte>
  static Layout strided(std::size_t length, std::initializer_list<Dimension> dimensions) {
    return strided(sizeof(T), length, {dimensions.begin(), dimensions.size()});
  }
  template <class T = std::byte> static Layout indexed(std::span<const Block> blocks) {
    return indexed(sizeof(T), blocks);
  }
  template <class T = std::byte> static Layout indexed(std::initializer_list<Block> blocks) {
    return indexed(sizeof(T), {blocks.begin(), blocks.size()});
  }
  /// The same in elements of `unit` bytes, for a size that is known only at run time.
  static Layout strided(std::size_t unit, std::size_t length,
                        std::span<const Dimension> dimensions);
  static Layout indexed(std::size_t unit, std::span<const Block> blocks);
  /// The parts one after another, each at its own offsets.
  static Layout concatenate(std::span<const Layout> parts);

  [[nodiscard]] Layout repeated(Dimension dimension) const;
  [[nodiscard]] Layout shifted(std::ptrdiff_t offset) const;
  /// The first `bytes` in the layout's order, or all if there are no more.
  [[nodiscard]] Layout first(std::size_t bytes) const;

  /// The bytes that take part.
  [[nodiscard]] std::size_t size() const noexcept;
  /// The lowest offset touched, and one past the highest. Both are 0 for an empty layout.
  [[nodiscard]] std::ptrdiff_t lower_bound() const noexcept;
  [[nodiscard]] std::ptrdiff_t upper_bound() const noexcept;
  /// Whether it is at most one block, which then starts at `lower_bound()`.
  [[nodiscard]] bool is_contiguous() const noexcept;

  /// Copies the bytes around `base` to `size()` consecutive bytes at `packed`, and back.
  void pack(const void* base, void* packed) const noexcept;
  void unpack(const void* packed, void* base) const noexcept;

private:
  friend struct detail::LayoutData;
  explicit Layout(std::shared_ptr<const detail::LayoutData> data) noexcept
      : data_{std::move(data)} {}

  std::shared_ptr<const detail::LayoutData> data_; // null if empty
};

} // namespace farside
