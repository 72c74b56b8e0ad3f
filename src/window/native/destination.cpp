#include "window/native/destination.hpp"

#include "data/cursor.hpp"

namespace farside::detail {

bool Destination::cover(const Transfer& transfer,
                        const std::function<KnownRegions::Entry(std::uint64_t)>& find) {
  for (Cursor cursor{transfer.target_layout, transfer.bytes}; cursor.remaining() != 0;) {
    const Run next = cursor.peek();
    const auto offset = static_cast<std::uint64_t>(transfer.offset + next.offset);
    auto place = regions_.upper_bound(offset);
    if (place == regions_.end() || place->second->offset > offset) {
      KnownRegions::Entry region = find(offset);
      if (!region) {
        return false;
      }
      place = regions_.insert_or_assign(region->offset + region->bytes, region).first;
    }
    cursor.next(std::min(next.length, place->first - offset));
  }
  return true;
}

Destination::Place Destination::in_region(std::uint64_t offset) const {
  const auto& [end, region] = *regions_.upper_bound(offset);
  return {line_.at(*region->key, offset - region->offset), end - offset};
}

} // namespace farside::detail
