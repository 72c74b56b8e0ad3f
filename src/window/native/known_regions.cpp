#include "window/native/known_regions.hpp"

#include <algorithm>

namespace farside::detail {

KnownRegions::~KnownRegions() {
  dropped_.merge(by_offset_);
  for (const auto& [offset, region] : dropped_) {
    stream_.dispose(std::move(region->key));
  }
}

KnownRegions::Entry KnownRegions::find(std::uint64_t offset) const noexcept {
  const auto after = by_offset_.upper_bound(offset);
  if (after == by_offset_.begin()) {
    return nullptr;
  }
  const Entry& region = std::prev(after)->second;
  return offset - region->offset < region->bytes ? region : nullptr;
}

KnownRegions::Entry KnownRegions::add(KnownRegion region) {
  drop(region.offset, region.bytes);
  std::erase_if(dropped_, [this](const auto& entry) { return is_idle(entry.second); });
  auto entry = std::make_shared<KnownRegion>(std::move(region));
  by_offset_.emplace(entry->offset, entry);
  return entry;
}

void KnownRegions::drop(std::uint64_t offset, std::uint64_t bytes) {
  const Entry first = find(offset);
  for (auto next = by_offset_.lower_bound(first ? first->offset : offset);
       next != by_offset_.end() && next->first < offset + bytes;) {
    dropped_.insert(by_offset_.extract(next++));
  }
}

bool KnownRegions::is_in_use(std::uint64_t offset) const noexcept {
  const auto [first, last] = dropped_.equal_range(offset);
  return !std::all_of(first, last, [this](const auto& entry) { return is_idle(entry.second); });
}

} // namespace farside::detail
