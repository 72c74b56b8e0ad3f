#pragma once

#include "memory/shared_memory.hpp"

#include <farside/detail/direct.hpp>

#include <sys/mman.h>

#include <span>
#include <vector>

namespace farside::detail {

/// What the inlined code indexes by rank: an entry for each from the node's lowest to its highest,
/// all shut at first. Where ranks are placed round-robin that is most of the team, so a long table
/// is only address space, and takes a page where it is written.
class DirectTable {
public:
  explicit DirectTable(std::size_t count) {
    const std::size_t bytes = count * sizeof(DirectSegment);
    if (bytes <= longest_on_heap) {
      heap_ = std::vector<DirectSegment>(count);
      entries_ = heap_;
    } else {
      pages_ = Mapping::unshared(bytes);
      (void)::madvise(pages_.data(), bytes, MADV_NOHUGEPAGE);
      entries_ = {reinterpret_cast<DirectSegment*>(pages_.data()), count}; // all zeros
    }
  }

  [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }
  [[nodiscard]] DirectSegment* data() const noexcept { return entries_.data(); }
  DirectSegment& operator[](std::size_t index) const noexcept { return entries_[index]; }

private:
  /// Enough for any node whose ranks are consecutive, which then costs no mapping.
  static constexpr std::size_t longest_on_heap = std::size_t{16} << 10;

  std::vector<DirectSegment> heap_;
  Mapping pages_;
  std::span<DirectSegment> entries_;
};

} // namespace farside::detail
