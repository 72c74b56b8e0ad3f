#include "window/regions.hpp"

namespace farside::detail {
namespace {

std::uint64_t end_of(const Regions::Region& region) noexcept {
  return region.offset + region.memory.size();
}

/// The last region that starts at or before `offset`, or the end.
template <class Map> auto at_or_before(Map& regions, std::uint64_t offset) noexcept {
  auto after = regions.upper_bound(offset);
  return after == regions.begin() ? regions.end() : --after;
}

} // namespace

Regions::Region& Regions::add(Region region) {
  const void* const base = region.memory.data();
  if (region.memory.empty()) {
    return empty_.emplace(base, std::move(region))->second;
  }
  const auto after = by_offset_.lower_bound(end_of(region));
  if ((after != by_offset_.begin() && end_of(std::prev(after)->second) > region.offset) ||
      by_base_.contains(base)) {
    fail(ErrorCode::attach, "cannot attach ", region.memory.size(), " bytes at offset ",
         region.offset, ": they overlap a region that is attached already");
  }
  const auto place = by_offset_.emplace_hint(after, region.offset, std::move(region));
  try {
    by_base_.emplace(base, place);
  } catch (...) {
    by_offset_.erase(place);
    throw;
  }
  return place->second;
}

Regions::Region& Regions::starting_at(const void* base) {
  if (const auto found = by_base_.find(base);
      found != by_base_.end() && !found->second->second.detaching) {
    return found->second->second;
  }
  if (const auto found = empty_.find(base); found != empty_.end()) {
    return found->second;
  }
  fail(ErrorCode::attach, "cannot detach the memory at address ",
       reinterpret_cast<std::uintptr_t>(base), ": no attached region starts there");
}

void Regions::remove(const Region& region) {
  if (region.memory.empty()) {
    empty_.erase(empty_.find(region.memory.data()));
  } else {
    by_offset_.erase(by_base_.extract(region.memory.data()).mapped());
  }
}

void Regions::clear() noexcept {
  by_offset_.clear();
  by_base_.clear();
  empty_.clear();
}

Regions::Region* Regions::holding(std::uint64_t offset, std::uint64_t bytes) noexcept {
  const auto found = at_or_before(by_offset_, offset);
  return found != by_offset_.end() && offset < end_of(found->second) &&
                 bytes <= end_of(found->second) - offset
             ? &found->second
             : nullptr;
}

std::byte* Regions::locate(std::uint64_t offset, std::uint64_t bytes) const noexcept {
  auto place = at_or_before(by_offset_, offset);
  if (place == by_offset_.end() || offset >= end_of(place->second)) {
    return nullptr;
  }
  std::byte* const first = place->second.memory.data() + (offset - place->first);
  while (bytes > end_of(place->second) - offset) {
    const Region& region = place->second;
    if (++place == by_offset_.end() || place->first != end_of(region) ||
        place->second.memory.data() != region.memory.data() + region.memory.size()) {
      return nullptr;
    }
  }
  return first;
}

} // namespace farside::detail
