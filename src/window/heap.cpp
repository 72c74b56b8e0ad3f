#include <farside/heap.hpp>

#include "core/align.hpp"
#include "core/spin.hpp"
#include "core/text.hpp"
#include "memory/slabs.hpp"
#include "team/handles.hpp"
#include "team/team_state.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <optional>

namespace farside {
namespace detail {

void refuse_pointer(Address address) {
  fail(address.rank < 0 ? ErrorCode::invalid_argument : ErrorCode::limit_exceeded,
       "a global pointer cannot hold offset ", address.offset, " on rank ", address.rank,
       ": it takes offsets below 4 TiB and ranks from 0 to ", pointer_ranks - 1);
}

/// One rank's segment. Symmetric allocations grow up from its start and local ones down from its
/// end, so that the symmetric ones see the same free ranges on every rank. Whatever is free
/// beside the gap between the two goes back to the gap.
class HeapState {
public:
  enum class Kind { local, symmetric };

  HeapState(std::span<std::byte> segment, int rank)
      : segment_{segment.first(std::min<std::size_t>(segment.size(), pointer_offset_mask))},
        rank_{rank}, gap_end_{segment_.size()} {}

  GlobalPtr<std::byte> allocate(Kind kind, std::size_t bytes, std::size_t alignment) {
    check_alignment(alignment);
    bytes = std::max<std::size_t>(bytes, 1);
    std::unique_lock lock{lock_};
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
    lock.unlock();
    std::memset(&segment_[*offset], 0, bytes);
    return GlobalPtr<std::byte>{{rank_, *offset}};
  }

  void check_allocated(Kind kind, std::uint64_t offset) {
    const std::lock_guard lock{lock_};
    if (const auto range = ranges(kind).allocation_at(offset); !range || range->offset != offset) {
      not_allocated(kind, offset);
    }
  }

  void deallocate(Kind kind, std::uint64_t offset) {
    const std::lock_guard lock{lock_};
    using enum Slabs::Freed;
    const Slabs::Freed freed = kind == Kind::local ? slabs_.free(offset) : elsewhere;
    if (freed == not_live || (freed == elsewhere && !ranges(kind).free(offset))) {
      not_allocated(kind, offset);
    }
    if (freed != slot) {
      widen_gap();
    }
  }

  std::size_t available() {
    const std::lock_guard lock{lock_};
    return free_bytes();
  }

  [[nodiscard]] int rank() const noexcept { return rank_; }

private:
  RangeAllocator& ranges(Kind kind) noexcept { return kind == Kind::local ? local_ : symmetric_; }

  [[nodiscard]] std::size_t free_bytes() const noexcept {
    return symmetric_.free_bytes() + (gap_end_ - gap_start_) + local_.free_bytes() +
           slabs_.free_bytes();
  }

  std::optional<std::uint64_t> allocate_range(Kind kind, std::uint64_t bytes,
                                              std::uint64_t alignment) {
    const std::optional<std::uint64_t> offset = ranges(kind).allocate(bytes, alignment);
    return !offset && take_from_gap(kind, bytes, alignment)
               ? ranges(kind).allocate(bytes, alignment)
               : offset;
  }

  std::optional<std::uint64_t> allocate_small(std::uint64_t bytes) {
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

  void widen_gap() noexcept {
    if (const auto below = symmetric_.free_range_at(gap_start_ - 1)) {
      symmetric_.remove(*below);
      gap_start_ = below->offset;
    }
    if (const auto above = local_.free_range_at(gap_end_)) {
      local_.remove(*above);
      gap_end_ = above->end();
    }
  }

  void check_alignment(std::size_t alignment) const {
    if (!std::has_single_bit(alignment)) {
      fail(ErrorCode::invalid_argument, "the alignment ", alignment, " is not a power of two");
    }
    if ((reinterpret_cast<std::uintptr_t>(segment_.data()) & (alignment - 1)) != 0) {
      fail(ErrorCode::invalid_argument, "the heap's segment is not aligned to ", alignment,
           " bytes; raise the alignment in the window's options");
    }
  }

  bool take_from_gap(Kind kind, std::uint64_t bytes, std::uint64_t alignment) {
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

  [[noreturn]] static void not_allocated(Kind kind, std::uint64_t offset) {
    fail(ErrorCode::invalid_argument, "no live ", kind == Kind::local ? "local" : "symmetric",
         " allocation of the heap starts at offset ", offset);
  }

  std::span<std::byte> segment_;
  int rank_;
  SpinLock lock_;
  RangeAllocator symmetric_;
  RangeAllocator local_;
  Slabs slabs_{local_};
  std::uint64_t gap_start_ = 0;
  std::uint64_t gap_end_;
};

} // namespace detail

namespace {

using HeapKind = detail::HeapState::Kind;

template <class Work> decltype(auto) owed_to(const Team& team, Work work) {
  return team::or_resign(detail::Access::state(team)->engine(), work);
}

/// `Team::agree`, with no allocation before it has begun.
template <class Work> void agree_on(const Team& team, std::string_view step, const Work& work) {
  team.agree(step, std::cref(work));
}

std::unique_ptr<detail::HeapState> state_on(const RawWindow& window) {
  if (window.flavor() == Flavor::dynamic) {
    fail(ErrorCode::invalid_argument, "a heap needs a window with a segment, not a dynamic one");
  }
  // The other ranks have their heaps by now.
  return owed_to(window.team(), [&] {
    return persist(
        [&] { return std::make_unique<detail::HeapState>(window.local(), window.team().rank()); });
  });
}

} // namespace

Heap::Heap(const Team& team, std::size_t bytes, const WindowOptions& options)
    : Heap{RawWindow::allocate(team, bytes, options)} {}

Heap::Heap(RawWindow window) : Pointed{std::move(window)}, heap_{state_on(*this)} {}

Heap::Heap() noexcept = default;
Heap::Heap(Heap&& other) noexcept = default;
Heap& Heap::operator=(Heap&& other) noexcept = default;
Heap::~Heap() = default;

detail::HeapState& Heap::heap() const {
  if (!*this || heap_ == nullptr) {
    fail(ErrorCode::invalid_argument, "the heap is empty: it was freed, moved from or never made");
  }
  return *heap_;
}

GlobalPtr<std::byte> Heap::allocate_bytes(std::size_t bytes, std::size_t alignment) const {
  return heap().allocate(HeapKind::local, bytes, alignment);
}

void Heap::deallocate_at(Address address) const {
  if (address.rank == no_rank) {
    return;
  }
  if (address.rank != heap().rank()) {
    fail(ErrorCode::invalid_argument, "rank ", heap().rank(), " cannot deallocate memory of rank ",
         address.rank, "; only its owner can");
  }
  heap().deallocate(HeapKind::local, address.offset);
}

GlobalPtr<std::byte> Heap::allocate_symmetric_bytes(std::size_t bytes,
                                                    std::size_t alignment) const {
  detail::HeapState& state = heap();
  const std::array request{bytes, alignment};
  const auto first = team().allgather(request).front();
  GlobalPtr<std::byte> memory;
  try {
    // The memory is zeroed within the step, so before any other rank can write to it.
    agree_on(team(), "allocating symmetric memory", [&] {
      if (request != first) {
        fail(ErrorCode::invalid_argument, "it asks for ", bytes, " bytes aligned to ", alignment,
             ", but rank 0 for ", first[0], " aligned to ", first[1]);
      }
      memory = state.allocate(HeapKind::symmetric, bytes, alignment);
    });
  } catch (...) {
    if (memory) {
      owed_to(team(), [&] { state.deallocate(HeapKind::symmetric, memory.address().offset); });
    }
    throw;
  }
  return memory;
}

void Heap::deallocate_symmetric_at(Address address) const {
  detail::HeapState& state = heap();
  fence();
  const std::int64_t offset = address.rank == no_rank ? -1 : std::int64_t(address.offset);
  const std::int64_t first = team().allgather(offset).front();
  agree_on(team(), "deallocating symmetric memory", [&] {
    if (offset != first) {
      fail(ErrorCode::invalid_argument, "it gives offset ", offset, ", but rank 0 gives ", first);
    }
    if (offset >= 0) {
      state.check_allocated(HeapKind::symmetric, address.offset);
    }
  });
  if (offset >= 0) {
    owed_to(team(), [&] { state.deallocate(HeapKind::symmetric, address.offset); });
  }
}

std::size_t Heap::available() const { return heap().available(); }

} // namespace farside
