#include <farside/heap.hpp>

#include "runtime/window_state.hpp"
#include "team/collectives/consensus.hpp"
#include "team/handles.hpp"
#include "team/insight/monitor.hpp"
#include "window/heap_state.hpp"

#include <algorithm>
#include <array>

namespace farside {

void detail::refuse_pointer(Address address) {
  fail(address.rank < 0 ? ErrorCode::invalid_argument : ErrorCode::limit_exceeded,
       "a global pointer cannot hold offset ", address.offset, " on rank ", address.rank,
       ": it takes offsets below 4 TiB and ranks from 0 to ", pointer_ranks - 1);
}

namespace {

using detail::HeapState;
using HeapKind = HeapState::Kind;

enum class Fill : std::uint8_t { zeros, none };

detail::WindowParts& parts_of(const RawWindow& window) {
  return detail::Access::state(window)->parts;
}

std::unique_ptr<HeapState> state_on(const RawWindow& window) {
  if (window.flavor() == Flavor::dynamic) {
    fail(ErrorCode::invalid_argument, "a heap needs a window with a segment, not a dynamic one");
  }
  const detail::WindowParts& parts = parts_of(window);
  const auto& globals = parts.segments.globals;
  const auto& backing = parts.segments.backing;
  const std::span<std::byte> segment =
      globals.empty() ? window.local() : window.local().first(globals.front().offset);
  // The other ranks have their heaps by now.
  return team::or_resign(parts.team->engine(), [&] {
    return persist([&] {
      return std::make_unique<HeapState>(segment, parts.team->roster().rank,
                                         backing ? &*backing : nullptr);
    });
  });
}

/// What all ranks must ask alike of a symmetric call.
struct Order {
  std::int64_t old = -1; ///< the offset of the allocation that it changes or ends
  std::uint64_t bytes = 0;
  std::uint64_t alignment = 0;
  friend bool operator==(const Order&, const Order&) = default;
};

/// One of the symmetric calls. It takes one exchange, and another if it has to reserve memory.
class SymmetricCall {
public:
  using Kind = team::Signature::Kind;

  SymmetricCall(const RawWindow& window, HeapState& heap, Kind kind, const Order& order)
      : window_{window}, team_{*parts_of(window).team}, heap_{heap}, order_{order},
        signature_{.kind = kind,
                   .bytes = order.bytes,
                   .rest = digest_of(std::as_bytes(std::span{&order, 1}))} {}

  /// The new memory is filled within the call, so before any other rank can write to it.
  /// An `earlier` error of one rank fails the call on all.
  GlobalPtr<std::byte> allocate(Fill fill, const FirstError& earlier = {}) {
    const bool changes = signature_.kind == Kind::reallocate;
    HeapState::Range old;
    std::optional<HeapState::Range> block;
    const auto prepare = [&] {
      const std::span<std::byte> memory = heap_.memory(block.value());
      const std::size_t kept = std::min(old.bytes, memory.size());
      if (block->offset != old.offset) {
        std::ranges::copy(heap_.memory({old.offset, kept}), memory.begin());
      }
      std::ranges::fill(memory.subspan(fill == Fill::zeros ? kept : memory.size()), std::byte{});
    };
    std::size_t missing = 0;
    const auto place = [&] {
      earlier.rethrow();
      const std::size_t bytes = std::max<std::size_t>(order_.bytes, 1);
      old = changes ? heap_.symmetric_at(static_cast<std::uint64_t>(order_.old)) : old;
      block = {changes && heap_.try_extend(old, bytes, order_.alignment)
                   ? old.offset
                   : heap_.allocate(HeapKind::symmetric, bytes, order_.alignment),
               bytes};
      if ((missing = heap_.unreserved(HeapKind::symmetric, *block)) == 0) {
        prepare();
      } else { // before any rank of the node takes its share
        check_memory_available(missing * team_.roster().node_ranks.size());
      }
      return missing != 0;
    };
    try {
      if (agree("allocating symmetric memory", place)) {
        agree("reserving symmetric memory", [&] {
          if (missing != 0) {
            heap_.reserve(HeapKind::symmetric, block.value());
            prepare();
          }
          return false;
        });
      }
    } catch (...) {
      if (block) {
        keep_only(changes ? std::optional{old} : std::nullopt, *block);
      }
      throw;
    }
    if (changes) {
      keep_only(block, old);
    }
    return GlobalPtr<std::byte>{{heap_.rank(), block.value().offset}};
  }

  void deallocate() {
    std::optional<HeapState::Range> block;
    agree("deallocating symmetric memory", [&] {
      if (order_.old >= 0) {
        block = heap_.symmetric_at(static_cast<std::uint64_t>(order_.old));
      }
      return false;
    });
    if (block) {
      keep_only(std::nullopt, *block);
    }
  }

private:
  /// Whether `work` returns true on any rank.
  template <class Work> bool agree(std::string_view step, const Work& work) {
    try {
      const auto meet = [&] {
        team::Consensus consensus{team_.relay(), signature_};
        bool answer = false;
        consensus.attempt([&] { answer = work(); }, step);
        return consensus.reach({.sum = answer ? 1U : 0U}).sum != 0;
      };
      return team::monitored(team_, profile::CallKind::collective, signature_.name(),
                             [&] { return team::or_resign(team_.engine(), meet); });
    } catch (const Error& error) {
      if (error.code() == ErrorCode::invalid_argument) {
        compare_with_rank_0(step);
      }
      throw;
    }
  }

  /// Says more of ranks that disagree than their digests can.
  void compare_with_rank_0(std::string_view step) const {
    const Team team = window_.team();
    const Order first = team.broadcast(order_, 0);
    const auto compare = [&] {
      if (order_.old != first.old) {
        fail(ErrorCode::invalid_argument, "it gives offset ", order_.old, ", but rank 0 gives ",
             first.old);
      }
      if (order_ != first) {
        fail(ErrorCode::invalid_argument, "it asks for ", order_.bytes, " bytes aligned to ",
             order_.alignment, ", but rank 0 for ", first.bytes, " aligned to ", first.alignment);
      }
    };
    team.agree(step, std::cref(compare)); // which allocates nothing before it has begun
  }

  /// Frees whatever `other` has that `kept` has not.
  void keep_only(std::optional<HeapState::Range> kept, HeapState::Range other) const {
    team::or_resign(team_.engine(), [&] {
      if (kept && kept->offset == other.offset) {
        heap_.trim(*kept);
      } else {
        heap_.deallocate(HeapKind::symmetric, other.offset);
      }
    });
  }

  const RawWindow& window_;
  detail::TeamState& team_;
  HeapState& heap_;
  Order order_;
  team::Signature signature_;
};

/// The other ranks may have passed it, and go on to the symmetric call, unless it is revoked.
FirstError try_fence(const RawWindow& window) {
  FirstError errors;
  if (!errors.run([&] { window.fence(); }) && !parts_of(window).health.is_usable()) {
    errors.rethrow();
  }
  return errors;
}

std::int64_t offset_or_none(Address address) noexcept {
  return address.rank == no_rank ? -1 : static_cast<std::int64_t>(address.offset);
}

} // namespace

Heap::Heap(const Team& team, std::size_t bytes, const WindowOptions& options)
    : Heap{RawWindow::allocate(team, bytes, options)} {}

Heap::Heap(RawWindow window) : Pointed{std::move(window)}, heap_{state_on(*this)} {}

Heap::Heap() noexcept = default;
Heap::Heap(Heap&& other) noexcept = default;
Heap& Heap::operator=(Heap&& other) noexcept = default;
Heap::~Heap() = default;

HeapState& Heap::heap() const {
  if (!*this || heap_ == nullptr) {
    fail(ErrorCode::invalid_argument, "the heap is empty: it was freed, moved from or never made");
  }
  return *heap_;
}

GlobalPtr<std::byte> Heap::allocate_bytes(std::size_t bytes, std::size_t alignment) const {
  HeapState& state = heap();
  bytes = std::max<std::size_t>(bytes, 1);
  const HeapState::Range block{state.allocate(HeapKind::local, bytes, alignment), bytes};
  if (const std::size_t missing = state.unreserved(HeapKind::local, block)) [[unlikely]] {
    try {
      check_memory_available(missing);
      state.reserve(HeapKind::local, block);
    } catch (...) {
      state.deallocate(HeapKind::local, block.offset);
      throw;
    }
  }
  std::ranges::fill(state.memory(block), std::byte{});
  return GlobalPtr<std::byte>{{state.rank(), block.offset}};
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
  return SymmetricCall{*this, heap(), SymmetricCall::Kind::allocate, {-1, bytes, alignment}}
      .allocate(Fill::zeros);
}

GlobalPtr<std::byte> Heap::allocate_symmetric_uninitialized(std::size_t bytes,
                                                            std::size_t alignment) const {
  return SymmetricCall{*this, heap(), SymmetricCall::Kind::allocate, {-1, bytes, alignment}}
      .allocate(Fill::none);
}

GlobalPtr<std::byte> Heap::reallocate_symmetric_bytes(GlobalPtr<std::byte> memory,
                                                      std::size_t bytes,
                                                      std::size_t alignment) const {
  HeapState& state = heap();
  const FirstError errors = try_fence(*this);
  SymmetricCall call{*this,
                     state,
                     memory ? SymmetricCall::Kind::reallocate : SymmetricCall::Kind::allocate,
                     {offset_or_none(memory.address()), bytes, alignment}};
  return call.allocate(Fill::zeros, errors);
}

void Heap::deallocate_symmetric_at(Address address) const {
  HeapState& state = heap();
  detail::WindowParts& parts = parts_of(*this);
  parts.health.check_open("deallocate_symmetric");
  FirstError errors;
  // The call's exchange stands in for the fence's barrier, unless remote functions need that.
  if (parts.caller) {
    errors = try_fence(*this);
  } else {
    if (check::WindowCheck* const checking =
            detail::Access::state(static_cast<const RawWindow&>(*this))->checking()) {
      checking->complete(any_rank);
    }
    errors.run([&] { parts.ports.complete_all("deallocate_symmetric"); });
  }
  SymmetricCall{*this, state, SymmetricCall::Kind::deallocate, {offset_or_none(address)}}
      .deallocate();
  errors.rethrow();
}

std::size_t Heap::available() const { return heap().available(); }

} // namespace farside
