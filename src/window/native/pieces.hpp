#pragma once

// A transfer as a card sees it, which moves only consecutive bytes.

#include "data/cursor.hpp"
#include "window/access/transfer.hpp"

#include <algorithm>

namespace farside::detail {

/// Bytes of a put or a get that are consecutive at both ends.
struct Piece {
  std::int64_t at_target;
  std::int64_t at_origin;
  std::size_t bytes;
};

/// Visits them in order. False if `visit` has ended that by returning false.
template <class Visit> bool for_each_piece(const Transfer& transfer, Visit visit) {
  if (transfer.is_contiguous()) {
    return visit(Piece{transfer.offset, 0, transfer.bytes});
  }
  Cursor target{transfer.target_layout, transfer.bytes};
  Cursor origin{transfer.has_result() ? transfer.result_layout : transfer.source_layout,
                transfer.bytes};
  while (target.remaining() != 0) {
    const std::size_t bytes = std::min(target.peek().length, origin.peek().length);
    if (!visit(
            Piece{transfer.offset + target.next(bytes).offset, origin.next(bytes).offset, bytes})) {
      return false;
    }
  }
  return true;
}

/// Whether a put or a get has more pieces than a card should be given, and short ones at that.
inline bool is_fragmented(const Transfer& transfer) noexcept {
  constexpr std::size_t few_pieces = 16;
  constexpr std::uint64_t long_block = 1024;
  const auto has_long_blocks = [](const Layout* layout) {
    return layout == nullptr || LayoutData::of(*layout)->granule >= long_block;
  };
  std::size_t count = 0;
  return !(has_long_blocks(transfer.target_layout) && has_long_blocks(transfer.source_layout) &&
           has_long_blocks(transfer.result_layout)) &&
         !for_each_piece(transfer, [&](const Piece& /*piece*/) { return ++count <= few_pieces; });
}

/// Whether each element of an atomic lies at a multiple of its size.
inline bool is_aligned(const Transfer& transfer) noexcept {
  const auto mask = static_cast<std::int64_t>(transfer.element() - 1);
  for (Cursor cursor{transfer.target_layout, transfer.bytes}; cursor.remaining() != 0;) {
    const Run run = cursor.next(cursor.remaining());
    if ((((transfer.offset + run.offset) | (run.count > 1 ? run.stride : 0)) & mask) != 0) {
      return false;
    }
  }
  return true;
}

} // namespace farside::detail
