#include "shmem/calls/transfers.hpp"

#include "shmem/calls/neighbor.hpp"
#include "shmem/calls/sides.hpp"
#include "shmem/job/job.hpp"

#include <cstring>

namespace farside::shmem {
namespace {

/// Calls `use` with the size as a constant if it is that of a word. A copy of unknown size may
/// store a word twice, and so set a flag again that its reader has just cleared.
template <class Use> [[gnu::always_inline]] inline void with_size(std::size_t bytes, Use use) {
  switch (bytes) {
  case 0: break;
  case 2: use(std::integral_constant<std::size_t, 2>{}); break;
  case 4: use(std::integral_constant<std::size_t, 4>{}); break;
  case 8: use(std::integral_constant<std::size_t, 8>{}); break;
  default: use(bytes);
  }
}

template <bool blocks>
[[gnu::always_inline]] inline void put_any(void* dest, const void* source, std::size_t bytes,
                                           int pe, Call call) {
  const farside_shmem_context& context = context_of(call.context);
  const int rank = rank_of(context, pe);
  with_size(
      bytes, [&](auto size) __attribute__((always_inline)) {
        context.view.put(source, size, {rank, offset_of(dest, size)});
      });
  if (blocks && bytes > copied_source_bytes) {
    context.view.flush_local(rank);
  }
}

[[gnu::noinline]] void get_unusual(const RawView& view, void* dest, const void* source,
                                   std::size_t bytes, int rank) {
  if (dest != nullptr && is_constant(source, bytes)) {
    std::memcpy(dest, source, bytes);
  } else {
    view.get(dest, bytes, {rank, offset_the_long_way(source, bytes)});
  }
}

template <bool blocks>
[[gnu::always_inline]] inline void get_any(void* dest, const void* source, std::size_t bytes,
                                           int pe, Call call) {
  const farside_shmem_context& context = context_of(call.context);
  const int rank = rank_of(context, pe);
  with_size(
      bytes, [&](auto size) __attribute__((always_inline)) {
        if (const std::uint64_t offset = usual_offset(source, size); offset != unusual) [[likely]] {
          context.view.get(dest, size, {rank, offset});
        } else {
          get_unusual(context.view, dest, source, size, rank);
        }
      });
  if constexpr (blocks) {
    context.view.flush_local(rank);
  }
}

// What a Neighbor cannot do. These stay apart from the routines that try one first.

template <bool blocks>
[[gnu::noinline, gnu::flatten]] void put_bytes(void* dest, const void* source, std::size_t bytes,
                                               int pe, Call call) noexcept {
  or_end(call.name, [&] { put_any<blocks>(dest, source, bytes, pe, call); });
}
template <bool blocks>
[[gnu::noinline, gnu::flatten]] void get_bytes(void* dest, const void* source, std::size_t bytes,
                                               int pe, Call call) noexcept {
  or_end(call.name, [&] { get_any<blocks>(dest, source, bytes, pe, call); });
}
template <class Word>
[[gnu::noinline, gnu::flatten]] void put_far_word(void* dest, Word value, int pe,
                                                  Call call) noexcept {
  or_end(call.name, [&] { put_any<false>(dest, &value, sizeof value, pe, call); });
}
template <class Word>
[[gnu::noinline]] Word get_far_word(const void* source, int pe, Call call) noexcept {
  Word value = 0;
  get_bytes<true>(&value, source, sizeof value, pe, call);
  return value;
}

template <bool blocks>
void put_near_or_far(void* dest, const void* source, std::size_t bytes, int pe,
                     Call call) noexcept {
  using Word = std::uint64_t;
  if (bytes != sizeof(Word) || source == nullptr ||
      !Neighbor<Word>{dest, pe, call}.try_put(detail::load_word<Word>(source))) {
    put_bytes<blocks>(dest, source, bytes, pe, call);
  }
  if constexpr (blocks) {
    detail::complete_loads(); // of the source
  }
}
template <bool blocks>
void get_near_or_far(void* dest, const void* source, std::size_t bytes, int pe,
                     Call call) noexcept {
  using Word = std::uint64_t;
  if (bytes != sizeof(Word) || dest == nullptr || !Neighbor<Word>{source, pe, call}.try_get(dest)) {
    get_bytes<blocks>(dest, source, bytes, pe, call);
  } else if constexpr (blocks) {
    detail::complete_loads();
  }
}

/// Making two layouts takes longer than issuing this many blocks singly.
constexpr std::size_t few_blocks = 8;

template <Action action>
void move_blocks(std::byte* dest, const std::byte* source, const Blocks& blocks, int pe,
                 Call call) {
  constexpr bool puts = action == Action::put;
  const farside_shmem_context& context = context_of(call.context);
  const int rank = rank_of(context, pe);
  const std::size_t block = bytes_of(blocks.length, blocks.element);
  if (blocks.count <= few_blocks || block == 0) {
    for (std::size_t index = 0; index < blocks.count && block != 0; ++index) {
      const auto step = [&](std::ptrdiff_t stride) { // wraps, and is then refused
        return static_cast<std::ptrdiff_t>(index * blocks.element *
                                           static_cast<std::size_t>(stride));
      };
      (puts ? put_nbi : get_nbi)(dest + step(blocks.dest_stride),
                                 source + step(blocks.source_stride), block, pe, call);
    }
  } else {
    const Layout to = layout_of(blocks, blocks.dest_stride);
    const Layout from = layout_of(blocks, blocks.source_stride);
    const Layout& remote = puts ? to : from;
    const Extent extent{puts ? dest : source, remote};
    if (!puts && dest != nullptr && is_constant(extent.first, extent.bytes)) {
      std::vector<std::byte> packed(from.size());
      from.pack(source, packed.data());
      return to.unpack(packed.data(), dest);
    }
    context.view.issue({.action = action,
                        .target = {rank, offset_of(extent.first, extent.bytes) -
                                             static_cast<std::uint64_t>(remote.lower_bound())},
                        .bytes = remote.size(),
                        .source = source,
                        .result = dest,
                        .source_layout = &from,
                        .target_layout = &remote,
                        .result_layout = &to});
  }
  context.view.flush_local(rank);
}

/// Returns the rank.
int put_with_flag(const farside_shmem_context& context, void* dest, const void* source,
                  std::size_t bytes, const Flag& flag, int pe) {
  const int rank = rank_of(context, pe);
  if (flag.op != SHMEM_SIGNAL_ADD && flag.op != SHMEM_SIGNAL_SET) {
    fail(ErrorCode::invalid_argument, flag.op, " is neither SHMEM_SIGNAL_SET nor SHMEM_SIGNAL_ADD");
  }
  const bool adds = flag.op == SHMEM_SIGNAL_ADD;
  const std::uint64_t word = aligned_offset_of(flag.word, sizeof flag.value, sizeof flag.value);
  const Address to{rank, bytes == 0 ? 0 : offset_of(dest, bytes)};
  if (!context.is_batching.load(std::memory_order_relaxed)) {
    context.view.issue(
        {.target = to,
         .bytes = bytes,
         .source = source,
         .signal = Signal{0, flag.value, adds ? SignalOp::add : SignalOp::set, word}});
    return rank;
  }
  // A signal would send the batch at once.
  if (bytes != 0) {
    context.view.put(source, bytes, to);
    context.view.order(rank);
  }
  context.view.accumulate(adds ? Op::sum : Op::replace, ElementType::uint64, &flag.value, 1,
                          {rank, word});
  return rank;
}

} // namespace

[[gnu::flatten]] void put(void* dest, const void* source, std::size_t bytes, int pe,
                          Call call) noexcept {
  put_near_or_far<true>(dest, source, bytes, pe, call);
}

[[gnu::flatten]] void put_nbi(void* dest, const void* source, std::size_t bytes, int pe,
                              Call call) noexcept {
  put_near_or_far<false>(dest, source, bytes, pe, call);
}

[[gnu::flatten]] void get(void* dest, const void* source, std::size_t bytes, int pe,
                          Call call) noexcept {
  get_near_or_far<true>(dest, source, bytes, pe, call);
}

[[gnu::flatten]] void get_nbi(void* dest, const void* source, std::size_t bytes, int pe,
                              Call call) noexcept {
  get_near_or_far<false>(dest, source, bytes, pe, call);
}

void put_blocks(void* dest, const void* source, const Blocks& blocks, int pe, Call call) noexcept {
  or_end(call.name, [&] {
    move_blocks<Action::put>(static_cast<std::byte*>(dest), static_cast<const std::byte*>(source),
                             blocks, pe, call);
  });
}

void get_blocks(void* dest, const void* source, const Blocks& blocks, int pe, Call call) noexcept {
  or_end(call.name, [&] {
    move_blocks<Action::get>(static_cast<std::byte*>(dest), static_cast<const std::byte*>(source),
                             blocks, pe, call);
  });
}

void put_signal(void* dest, const void* source, std::size_t bytes, const Flag& flag, int pe,
                Call call) noexcept {
  or_end(call.name, [&] {
    const farside_shmem_context& context = context_of(call.context);
    const int rank = put_with_flag(context, dest, source, bytes, flag, pe);
    if (bytes > copied_source_bytes) {
      context.view.flush_local(rank);
    }
  });
}

void put_signal_nbi(void* dest, const void* source, std::size_t bytes, const Flag& flag, int pe,
                    Call call) noexcept {
  or_end(call.name,
         [&] { put_with_flag(context_of(call.context), dest, source, bytes, flag, pe); });
}

template <class Word>
[[gnu::flatten]] void put_word(void* dest, Word value, int pe, Call call) noexcept {
  if (!Neighbor<Word>{dest, pe, call}.try_put(value)) {
    put_far_word(dest, value, pe, call);
  }
}

template <class Word>
[[gnu::flatten]] Word get_word(const void* source, int pe, Call call) noexcept {
  Word value = 0;
  if (!Neighbor<Word>{source, pe, call}.try_get(&value)) {
    return get_far_word<Word>(source, pe, call);
  }
  detail::complete_loads();
  return value;
}

template void put_word(void*, std::uint8_t, int, Call) noexcept;
template void put_word(void*, std::uint16_t, int, Call) noexcept;
template void put_word(void*, std::uint32_t, int, Call) noexcept;
template void put_word(void*, std::uint64_t, int, Call) noexcept;
template std::uint8_t get_word(const void*, int, Call) noexcept;
template std::uint16_t get_word(const void*, int, Call) noexcept;
template std::uint32_t get_word(const void*, int, Call) noexcept;
template std::uint64_t get_word(const void*, int, Call) noexcept;

} // namespace farside::shmem
