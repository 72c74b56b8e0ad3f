#include "memory/slabs.hpp"

#include <bit>

namespace farside {

void Slabs::link(Slab& slab) noexcept {
  slab.previous = nullptr;
  slab.next = std::exchange(first_with_room(slab.bytes), &slab);
  if (slab.next != nullptr) {
    slab.next->previous = &slab;
  }
}

void Slabs::unlink(Slab& slab) noexcept {
  (slab.previous != nullptr ? slab.previous->next : first_with_room(slab.bytes)) = slab.next;
  if (slab.next != nullptr) {
    slab.next->previous = slab.previous;
  }
}

std::optional<std::uint64_t> Slabs::allocate(std::uint64_t bytes) noexcept {
  Slab* const slab = first_with_room(bytes);
  if (slab == nullptr) {
    return std::nullopt;
  }
  const auto slot = static_cast<std::uint64_t>(std::countr_zero(slab->vacant));
  slab->vacant &= slab->vacant - 1;
  if (slab->vacant == 0) {
    unlink(*slab);
  }
  free_bytes_ -= bytes;
  recent_ = slab;
  return slab->offset + slot * bytes;
}

void Slabs::adopt(std::uint64_t offset, std::uint64_t bytes) {
  link(slabs_.emplace(offset + slots * bytes, Slab{offset, bytes}).first->second);
  free_bytes_ += slots * bytes;
}

Slabs::Freed Slabs::free(std::uint64_t offset) noexcept {
  if (recent_ == nullptr || offset - recent_->offset >= recent_->count * recent_->bytes) {
    const auto found = slabs_.upper_bound(offset);
    if (found == slabs_.end() || offset < found->second.offset) {
      return Freed::elsewhere;
    }
    recent_ = &found->second;
  }
  Slab& slab = *recent_;
  const auto within = static_cast<std::uint32_t>(offset - slab.offset);
  const std::uint32_t slot = within / static_cast<std::uint32_t>(slab.bytes);
  const std::uint64_t bit = std::uint64_t{1} << slot;
  if (slot * slab.bytes != within || (slab.vacant & bit) != 0) {
    return Freed::not_live;
  }
  if (std::exchange(slab.vacant, slab.vacant | bit) == 0) {
    link(slab);
  }
  free_bytes_ += slab.bytes;
  // The only one with room stays, or a block that comes and goes would make a slab each time.
  if (slab.vacant != ~std::uint64_t{0} || (slab.previous == nullptr && slab.next == nullptr)) {
    return Freed::slot;
  }
  unlink(slab);
  free_bytes_ -= slots * slab.bytes;
  ranges_.free(slab.offset);
  recent_ = nullptr;
  slabs_.erase(slab.offset + slots * slab.bytes);
  return Freed::slab;
}

bool Slabs::dissolve() {
  const bool any = !slabs_.empty();
  recent_ = nullptr;
  for (; !slabs_.empty(); slabs_.erase(slabs_.begin())) {
    // Slot by slot, so that what is left is a slab still if this throws.
    for (Slab& slab = slabs_.begin()->second; slab.count != 0; --slab.count) {
      ranges_.split(slab.offset, slab.bytes);
      if ((slab.vacant & 1) != 0) {
        ranges_.free(slab.offset);
        free_bytes_ -= slab.bytes;
      }
      if (slab.vacant == 1) {
        unlink(slab);
      }
      slab.vacant >>= 1;
      slab.offset += slab.bytes;
    }
  }
  return any;
}

} // namespace farside
