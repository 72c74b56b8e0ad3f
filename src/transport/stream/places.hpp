#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory_resource>
#include <utility>
#include <vector>

namespace farside::transport {

/// Where the words that a stream fetches are to go, oldest first. It is a ring that grows only
/// when asked, so that adding one cannot fail.
class Places {
public:
  explicit Places(std::pmr::memory_resource& pool) noexcept : ring_{&pool} {}

  [[nodiscard]] std::size_t size() const noexcept { return added_ - taken_; }
  [[nodiscard]] std::size_t added() const noexcept { return added_; }

  /// Returns how many more fit, which is at least `more`.
  std::size_t reserve(std::size_t more) {
    if (ring_.size() - size() < more) {
      std::pmr::vector<std::byte*> larger(std::bit_ceil(std::max(size() + more, kept)),
                                          ring_.get_allocator());
      for (std::size_t each = taken_; each != added_; ++each) {
        larger[each & (larger.size() - 1)] = ring_[each & mask_];
      }
      ring_.swap(larger);
      mask_ = ring_.size() - 1;
    }
    return ring_.size() - size();
  }
  [[gnu::always_inline]] void add(std::byte* place) noexcept { ring_[added_++ & mask_] = place; }
  /// Adds `place_of(0)` and so on.
  template <class PlaceOf>
  [[gnu::always_inline]] void add(std::size_t count, PlaceOf place_of) noexcept {
    std::byte** const ring = ring_.data();
    const std::size_t mask = mask_;
    const std::size_t first = std::exchange(added_, added_ + count);
    for (std::size_t i = 0; i != count; ++i) {
      ring[(first + i) & mask] = place_of(i);
    }
  }

  /// Takes the oldest `count`, and calls `use` with each.
  template <class Use> [[gnu::always_inline]] void take(std::size_t count, Use use) noexcept {
    std::byte* const* const ring = ring_.data();
    const std::size_t mask = mask_;
    const std::size_t end = taken_ + count;
    for (std::size_t each = taken_; each != end; ++each) {
      use(ring[each & mask]);
    }
    taken_ = end;
  }
  void drop(std::size_t count) noexcept { taken_ += count; }

  /// While it is empty: gives a large ring back to the pool, for other streams.
  void shrink() noexcept {
    if (ring_.size() > kept) {
      std::pmr::vector<std::byte*>{ring_.get_allocator()}.swap(ring_);
    }
  }

private:
  static constexpr std::size_t kept = 64;

  std::pmr::vector<std::byte*> ring_;
  std::size_t mask_ = 0;
  std::size_t added_ = 0;
  std::size_t taken_ = 0;
};

} // namespace farside::transport
