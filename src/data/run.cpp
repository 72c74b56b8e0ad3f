#include "data/run.hpp"

#include "core/align.hpp"
#include "data/store.hpp"

#include <array>
#include <cstdlib>
#include <cstring>

namespace farside {
namespace {

constexpr unsigned lookahead = 16;

template <std::size_t size> using Piece = std::array<std::byte, size>;

template <std::size_t size> Piece<size> load(const std::byte* from) noexcept {
  Piece<size> piece;
  std::memcpy(piece.data(), from, size);
  return piece;
}

template <std::size_t size> void store(std::byte* to, const Piece<size>& piece) noexcept {
  std::memcpy(to, piece.data(), size);
}

struct Blocks {
  std::byte* to;
  std::int64_t to_stride;
  const std::byte* from;
  std::int64_t from_stride;
  std::size_t count;

  template <class Copy> void each(Copy copy) noexcept {
    // Stores leave in order, so those that each miss the cache overlap little without a prefetch.
    if (count > lookahead && std::abs(to_stride) >= std::int64_t{cache_line}) {
      const std::int64_t ahead = lookahead * to_stride;
      take(count - lookahead, [=](std::byte* target, const std::byte* source) {
        __builtin_prefetch(displaced(target, ahead), 1);
        copy(target, source);
      });
    }
    take(count, copy);
  }

  template <class Copy> void take(std::size_t blocks, Copy copy) noexcept {
    count -= blocks;
#pragma GCC unroll 4
    for (; blocks != 0; --blocks) {
      copy(to, from);
      to = displaced(to, to_stride);
      from = displaced(from, from_stride);
    }
  }
};

/// Blocks of `size` bytes up to twice that, the longer ones as two pieces that overlap.
template <std::size_t size> void copy_short(Blocks blocks, std::size_t length) noexcept {
  if (length == size) {
    blocks.each([](std::byte* to, const std::byte* from) {
      if constexpr (size <= sizeof(std::uint64_t)) {
        store_element(to, from, size);
      } else {
        store(to, load<size>(from));
      }
    });
    return;
  }
  blocks.each([rest = length - size](std::byte* to, const std::byte* from) {
    const Piece<size> head = load<size>(from);
    const Piece<size> tail = load<size>(from + rest);
    store(to, head);
    store(to + rest, tail);
  });
}

/// On AMD's processors glibc gives up `rep movsb` for a copy as large as the L2 cache, which costs
/// an eighth of the speed. Elsewhere it knows best, and may bypass the cache for a long copy.
void copy_long(std::byte* to, const std::byte* from, std::size_t length) noexcept {
#if defined(__x86_64__)
  constexpr std::size_t piece = std::size_t{128} << 10;
  const bool may_go_forward =
      reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from) >= length;
  for (; length > 2 * piece && may_go_forward && __builtin_cpu_is("amd"); length -= piece) {
    std::memmove(to, from, piece);
    to += piece;
    from += piece;
  }
#endif
  std::memmove(to, from, length);
}

} // namespace

void copy_blocks(std::byte* to, std::int64_t to_stride, const std::byte* from,
                 std::int64_t from_stride, std::size_t length, std::size_t count) noexcept {
  Blocks blocks{to, to_stride, from, from_stride, count};
  if (length > 64) {
    blocks.each([length](std::byte* a, const std::byte* b) { copy_long(a, b, length); });
  } else if (length >= 32) {
    copy_short<32>(blocks, length);
  } else if (length >= 16) {
    copy_short<16>(blocks, length);
  } else if (length >= 8) {
    copy_short<8>(blocks, length);
  } else if (length >= 4) {
    copy_short<4>(blocks, length);
  } else if (length >= 2) {
    copy_short<2>(blocks, length);
  } else if (length == 1) {
    copy_short<1>(blocks, 1);
  }
}

} // namespace farside
