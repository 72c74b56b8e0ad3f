#include "window/heap_state.hpp"

#include "core/align.hpp"
#include "core/text.hpp"

#include <farside/global_ptr.hpp>

#include <algorithm>
#include <bit>

namespace farside::detail {
namespace {

[[noreturn]] void not_allocated(HeapState::Kind kind, std::uint64_t offset) {
  fail(ErrorCode::invalid_argument, "no live ",
       kind == HeapState::Kind::local ? "local" : "symmetric",
       " allocation of the heap starts at offset ", offset);
}

} // namespace

HeapState::HeapState(std::span<std::byte> segment, int rank, const Backing* backing)
    : segment_{segment.first(std::min<std::size_t>(segment.size(), pointer_offset_mask))},
      rank_{rank}, gap_end_{segment_.size()}, backing_{backing},
      unreserved_end_{backing != nullptr ? segment_.size() : 0} {}

std::uint64_t HeapState::allocate(Kind kind, std::size_t bytes, std::size_t alignment) {
  check_alignment(alignment);
  const std::lock_guard lock{lock_};
  std::optional<std::uint64_t> offset;
  if (kind == Kind::local && Slabs::serves(bytes, alignment)) {
    offset = allocate_small(bytes);
  }
  if (!offset) {
    offset = allocate_range(kind, bytes, alignment);
  }
  if (!offset && slabs_.dissolve()) {
    widen_gap();
    offset = allocate_range(kind, bytes, alignment);
  }
  if (!offset) {
    fail(ErrorCode::out_of_memory, "the heap has no room for ", bytes, " bytes: ", free_bytes(),
         " of its ", segment_.size(), " are free, and the largest piece that would serve has ",
         std::max(ranges(kind).largest_free(), gap_end_ - gap_start_),
         "; deallocate something, or make the heap larger");
  }
  return *offset;
}

void HeapState::deallocate(Kind kind, std::uint64_t offset) {
  const std::lock_guard lock{lock_};
  if (kind == Kind::symmetric &&
      symmetric_.allocation_at(offset) == Range{offset, gap_start_ - offset}) {
    symmetric_.remove_allocated(offset);
    gap_start_ = offset;
    return widen_gap();
  }
  using enum Slabs::Freed;
  const Slabs::Freed freed = kind == Kind::local ? slabs_.free(offset) : elsewhere;
  if (freed == not_live || (freed == elsewhere && !ranges(kind).free(offset))) {
    not_allocated(kind, offset);
  }
  if (freed != slot) {
    widen_gap();
  }
}

HeapState::Range HeapState::symmetric_at(std::uint64_t offset) {
  const std::lock_guard lock{lock_};
  const auto range = symmetric_.allocation_at(offset);
  if (!range || range->offset != offset) {
    not_allocated(Kind::symmetric, offset);
  }
  return *range;
}

bool HeapState::try_extend(Range symmetric, std::size_t bytes, std::size_t alignment) {
  check_alignment(alignment);
  if (symmetric.offset % alignment != 0 || bytes <= symmetric.bytes) {
    return symmetric.offset % alignment == 0;
  }
  const std::lock_guard lock{lock_};
  if (symmetric.end() == gap_start_) {
    // The gap differs between ranks. One that moved the block instead would be out of step.
    if (slabs_.dissolve()) {
      widen_gap();
    }
    if (!take_from_gap(Kind::symmetric, bytes - symmetric.bytes, 1) &&
        bytes <= segment_.size() - symmetric.offset) {
      fail(ErrorCode::out_of_memory, "the heap's local allocations leave no room to grow to ",
           bytes, " bytes; deallocate something, or make the heap larger");
    }
  }
  return symmetric_.extend(symmetric.offset, bytes);
}

void HeapState::trim(Range symmetric) {
  const std::lock_guard lock{lock_};
  if (symmetric_.allocation_at(symmetric.offset) != symmetric) {
    symmetric_.split(symmetric.offset, symmetric.bytes);
    symmetric_.free(symmetric.end());
    widen_gap();
  }
}

void HeapState::reserve(Kind kind, Range range) {
  /// So that most small allocations make no system call.
  constexpr std::uint64_t step = std::uint64_t{256} << 10;
  const std::lock_guard lock{reserving_};
  if (unreserved(kind, range) == 0) {
    return;
  }
  const bool upwards = kind == Kind::symmetric;
  const std::uint64_t start = unreserved_start_;
  const std::uint64_t end = unreserved_end_;
  const std::uint64_t low = upwards ? start : std::max(align_down(range.offset, step), start);
  const std::uint64_t high = upwards ? std::min(align_up(range.end(), step), end) : end;
  backing_->reserve(low, high - low);
  (upwards ? unreserved_start_ : unreserved_end_) = upwards ? high : low;
}

std::size_t HeapState::available() {
  const std::lock_guard lock{lock_};
  return free_bytes();
}

std::size_t HeapState::free_bytes() const noexcept {
  return symmetric_.free_bytes() + (gap_end_ - gap_start_) + local_.free_bytes() +
         slabs_.free_bytes();
}

std::optional<std::uint64_t> HeapState::allocate_range(Kind kind, std::uint64_t bytes,
                                                       std::uint64_t alignment) {
  const std::optional<std::uint64_t> offset = ranges(kind).allocate(bytes, alignment);
  if (!offset && kind == Kind::symmetric && gap_start_ % alignment == 0 &&
      bytes <= gap_end_ - gap_start_) {
    symmetric_.add_allocated({gap_start_, bytes});
    return std::exchange(gap_start_, gap_start_ + bytes);
  }
  return !offset && take_from_gap(kind, bytes, alignment) ? ranges(kind).allocate(bytes, alignment)
                                                          : offset;
}

std::optional<std::uint64_t> HeapState::allocate_small(std::uint64_t bytes) {
  /// A heap that is nearly full would be left in pieces by the slabs' vacant slots.
  constexpr std::uint64_t least_slabs_in_gap = 16;
  if (const auto offset = slabs_.allocate(bytes)) [[likely]] {
    return offset;
  }
  const std::uint64_t slab = Slabs::slots * bytes;
  // As aligned as any block of that size may ask for.
  const auto place = gap_end_ - gap_start_ >= least_slabs_in_gap * slab
                         ? allocate_range(Kind::local, slab, bytes & (0 - bytes))
                         : std::nullopt;
  if (!place) {
    return std::nullopt;
  }
  try {
    slabs_.adopt(*place, bytes);
  } catch (const std::bad_alloc&) {
    local_.free(*place);
    widen_gap();
    throw;
  }
  return slabs_.allocate(bytes);
}

void HeapState::widen_gap() noexcept {
  if (const auto below = symmetric_.free_range_at(gap_start_ - 1)) {
    symmetric_.remove(*below);
    gap_start_ = below->offset;
  }
  if (const auto above = local_.free_range_at(gap_end_)) {
    local_.remove(*above);
    gap_end_ = above->end();
  }
}

void HeapState::check_alignment(std::size_t alignment) const {
  if (!std::has_single_bit(alignment)) {
    fail(ErrorCode::invalid_argument, "the alignment ", alignment, " is not a power of two");
  }
  if ((reinterpret_cast<std::uintptr_t>(segment_.data()) & (alignment - 1)) != 0) {
    fail(ErrorCode::invalid_argument, "the heap's segment is not aligned to ", alignment,
         " bytes; raise the alignment in the window's options");
  }
}

bool HeapState::take_from_gap(Kind kind, std::uint64_t bytes, std::uint64_t alignment) {
  const std::uint64_t lowest = align_up(gap_start_, alignment);
  if (lowest > gap_end_ || bytes > gap_end_ - lowest) {
    return false;
  }
  if (kind == Kind::symmetric) {
    symmetric_.add({gap_start_, lowest + bytes - gap_start_});
    gap_start_ = lowest + bytes;
  } else {
    const std::uint64_t highest = align_down(gap_end_ - bytes, alignment);
    local_.add({highest, gap_end_ - highest});
    gap_end_ = highest;
  }
  return true;
}

} // namespace farside::detail
