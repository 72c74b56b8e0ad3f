#pragma once

#include "memory/range_allocator.hpp"

#include <array>
#include <cstdint>
#include <map>
#include <optional>

namespace farside {

/// Hands out small blocks in a few instructions. It cuts allocations of a RangeAllocator into
/// slots of one size, and can undo that, so no byte is lost to it. Not thread-safe.
class Slabs {
public:
  static constexpr std::uint64_t slots = 64;

  static constexpr bool serves(std::uint64_t bytes, std::uint64_t alignment) noexcept {
    return bytes <= largest && bytes % granule == 0 && (bytes & (alignment - 1)) == 0;
  }

  explicit Slabs(RangeAllocator& ranges) noexcept : ranges_{ranges} {}

  /// Nothing if no slab of that size has room.
  std::optional<std::uint64_t> allocate(std::uint64_t bytes) noexcept;
  /// Takes over an allocation of `slots` times `bytes`, aligned to the lowest bit of `bytes`.
  void adopt(std::uint64_t offset, std::uint64_t bytes);

  enum class Freed : std::uint8_t { elsewhere, not_live, slot, slab };
  Freed free(std::uint64_t offset) noexcept;
  /// Makes each live block an allocation of its own, and frees the rest. False if there was no
  /// slab.
  bool dissolve();

  [[nodiscard]] std::uint64_t free_bytes() const noexcept { return free_bytes_; }

private:
  static constexpr std::uint64_t granule = 4;
  static constexpr std::uint64_t largest = 512;

  struct Slab {
    std::uint64_t offset;
    std::uint64_t bytes; ///< of a slot
    std::uint64_t count = slots;
    std::uint64_t vacant = ~std::uint64_t{0};
    // Among those of its size that have room.
    Slab* previous = nullptr;
    Slab* next = nullptr;
  };

  Slab*& first_with_room(std::uint64_t bytes) noexcept { return with_room_.at(bytes / granule); }
  void link(Slab& slab) noexcept;
  void unlink(Slab& slab) noexcept;

  RangeAllocator& ranges_;
  std::map<std::uint64_t, Slab> slabs_; ///< by their ends
  std::array<Slab*, largest / granule + 1> with_room_{};
  Slab* recent_ = nullptr;
  std::uint64_t free_bytes_ = 0;
};

} // namespace farside
