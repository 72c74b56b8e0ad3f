#include "check/held.hpp"

#include "data/cursor.hpp"

#include <utility>

namespace farside::check {
namespace {

/// -67,372,037 as an int, and -1.7e289 as a double.
constexpr std::byte spoilt{0xfb};

/// Calls `visit` with each block's offset and length, while that returns true.
template <class Visit> void for_each_block(const Layout* layout, std::size_t bytes, Visit visit) {
  for (Cursor cursor{layout, bytes}; cursor.remaining() != 0;) {
    const Run run = cursor.next(cursor.remaining());
    for (std::uint64_t block = 0; block < run.count; ++block) {
      if (!visit(run.offset_of(block), run.length)) {
        return;
      }
    }
  }
}

template <class Byte>
std::span<Byte> bounds_of(Byte* base, const Layout* layout, std::size_t bytes) noexcept {
  return layout == nullptr
             ? std::span{base, bytes}
             : std::span{displaced(base, layout->lower_bound()),
                         static_cast<std::size_t>(layout->upper_bound() - layout->lower_bound())};
}

std::uint64_t digest_of_side(const std::byte* base, const Layout* layout,
                             std::size_t bytes) noexcept {
  PageGuard::lift_all_on(bounds_of(base, layout, bytes));
  std::uint64_t digest = 0;
  for_each_block(layout, bytes, [&](std::int64_t offset, std::size_t length) {
    digest = digest * 0x9e3779b97f4a7c15 + digest_of({displaced(base, offset), length});
    return true;
  });
  return digest;
}

} // namespace

Held::Held(const detail::Transfer& given, bool is_lent) : transfer{given} {
  auto copy = layouts_.begin();
  for (const Layout** const layout :
       {&transfer.source_layout, &transfer.target_layout, &transfer.result_layout}) {
    if (*layout != nullptr) {
      *layout = &(*copy++ = **layout);
    }
  }
  if (transfer.action == Action::compare_swap) {
    std::copy_n(std::exchange(transfer.expected, expected_.data()), transfer.bytes,
                expected_.begin());
  }
  if (!writes()) {
    return;
  }
  const ByteSpan source = bounds_of(transfer.source, transfer.source_layout, transfer.bytes);
  const ByteSpan result = result_bounds();
  const bool is_in_place = source.data() < result.data() + result.size() &&
                           result.data() < source.data() + source.size();
  if (is_lent && !is_in_place) {
    lent_ = {transfer.source, transfer.source_layout,
             digest_of_side(transfer.source, transfer.source_layout, transfer.bytes)};
  }
  if (!lent_ || transfer.bytes <= copied_source_bytes) {
    pack_source();
  }
}

std::span<std::byte> Held::result_bounds() const noexcept {
  return transfer.has_result() ? bounds_of(transfer.result, transfer.result_layout, transfer.bytes)
                               : std::span<std::byte>{};
}

void Held::pack_source() {
  if (copy_.empty()) {
    copy_.resize(transfer.bytes);
    PageGuard::lift_all_on(bounds_of(transfer.source, transfer.source_layout, transfer.bytes));
    copy_between(copy_.data(), nullptr, transfer.source, transfer.source_layout, transfer.bytes);
    transfer.source = copy_.data();
    transfer.source_layout = nullptr;
  }
}

void Held::save_result() {
  saved_result_.resize(transfer.bytes);
  PageGuard::lift_all_on(result_bounds());
  copy_between(saved_result_.data(), nullptr, transfer.result, transfer.result_layout,
               transfer.bytes);
}

void Held::spoil_result(bool with_watchpoint, bool with_guard) {
  std::span<std::byte> first;
  PageGuard::lift_all_on(result_bounds());
  for_each_block(transfer.result_layout, transfer.bytes, [&](std::int64_t at, std::size_t length) {
    const std::span block{displaced(transfer.result, at), length};
    std::ranges::fill(block, spoilt);
    first = first.empty() ? block : first;
    return true;
  });
  is_spoilt_ = true;
  if (with_watchpoint) {
    watchpoint_ = Watchpoint{first};
  }
  if (with_guard) {
    guard_.emplace(first);
  }
}

bool Held::has_changed_source() noexcept {
  const std::optional<Lent> lent = std::exchange(lent_, std::nullopt);
  return lent && lent->digest != digest_of_side(lent->base, lent->layout, transfer.bytes);
}

Misuse Held::copy_source() {
  pack_source();
  return {.changed_source = has_changed_source()};
}

Misuse Held::take_buffers() noexcept {
  Misuse misuse{.changed_source = has_changed_source(),
                .touched_result = watchpoint_.is_touched() || (guard_ && guard_->is_touched())};
  watchpoint_ = {};
  guard_.reset();
  PageGuard::lift_all_on(result_bounds());
  if (is_spoilt_) {
    for_each_block(
        transfer.result_layout, transfer.bytes, [&](std::int64_t at, std::size_t length) {
          const std::span block{displaced(transfer.result, at), length};
          misuse.touched_result |= std::ranges::count(block, spoilt) != std::ssize(block);
          return true;
        });
  }
  if (!saved_result_.empty()) {
    copy_between(transfer.result, transfer.result_layout, saved_result_.data(), nullptr,
                 transfer.bytes);
  }
  return misuse;
}

void Held::list_blocks(Access block, std::size_t most, std::vector<Access>& list) const {
  for_each_block(transfer.target_layout, transfer.bytes, [&](std::int64_t at, std::size_t length) {
    block.begin = transfer.offset + at;
    block.end = block.begin + static_cast<std::int64_t>(length);
    list.push_back(block);
    return --most != 0;
  });
}

} // namespace farside::check
