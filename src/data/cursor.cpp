#include "data/cursor.hpp"

#include "core/invariant.hpp"

#include <algorithm>

namespace farside {
namespace {

/// The start of `run` as blocks of `length` bytes, which is at most its own length.
Run recut(const Run& run, std::uint64_t length) noexcept {
  if (run.length == length) {
    return run;
  }
  return {run.offset, length, run.length / length, static_cast<std::int64_t>(length)};
}

/// Only the sum of all the offsets on the way to a block is known to fit.
void add_wrapping(std::int64_t& sum, std::int64_t offset) noexcept {
  (void)__builtin_add_overflow(sum, offset, &sum);
}

} // namespace

void Cursor::next_run() noexcept {
  if (remaining_ == after_leaf_) [[unlikely]] {
    return next_leaf();
  }
  if (++run_index_ == leaf_->runs.size()) {
    run_index_ = 0;
    // An odometer. Bytes of this leaf remain, so some dimension does not wrap.
    for (std::size_t d = 0;; ++d) {
      const Dimension& dimension = leaf_->dimensions[d];
      if (++indices_[d] < dimension.count) {
        origin_ += dimension.stride;
        break;
      }
      indices_[d] = 0;
      origin_ -= static_cast<std::int64_t>(dimension.count - 1) * dimension.stride;
    }
  }
  run_ = leaf_->runs[run_index_];
  run_.offset += origin_;
}

void Cursor::next_leaf() noexcept {
  if (part_ == last_part_ || part_[1].data->depth != 0) {
    return find_leaf();
  }
  ++part_;
  enter_part();
}

// Descends from the root by the number of bytes taken, so a cursor needs no stack.
void Cursor::find_leaf() noexcept {
  using Part = detail::LayoutData::Part;
  const detail::LayoutData* node = root_;
  std::int64_t taken = node->size - static_cast<std::int64_t>(remaining_);
  for (parts_origin_ = 0;; node = part_->data.get()) {
    last_part_ = &node->parts.back();
    auto copy = static_cast<std::size_t>(taken / last_part_->end);
    taken %= last_part_->end;
    for (const Dimension& dimension : node->dimensions) {
      add_wrapping(parts_origin_,
                   static_cast<std::int64_t>(copy % dimension.count) * dimension.stride);
      copy /= dimension.count;
    }
    part_ = std::partition_point(node->parts.data(), last_part_,
                                 [taken](const Part& part) { return part.end <= taken; });
    taken -= part_->end - part_->data->size;
    if (part_->data->depth == 0) {
      FARSIDE_ASSERT(taken == 0);
      return enter_part();
    }
    add_wrapping(parts_origin_, part_->offset);
  }
}

void Cursor::enter_part() noexcept {
  leaf_ = part_->data.get();
  after_leaf_ = remaining_ - static_cast<std::size_t>(leaf_->size);
  origin_ = parts_origin_;
  add_wrapping(origin_, part_->offset);
  std::fill_n(indices_.begin(), leaf_->dimensions.size(), 0);
  run_index_ = 0;
  run_ = leaf_->runs.front();
  run_.offset += origin_;
}

void Cursor::pack(const std::byte* base, std::byte* packed, std::size_t bytes) noexcept {
  while (bytes != 0) {
    const Run run = next(bytes);
    copy_blocks(packed, static_cast<std::int64_t>(run.length), displaced(base, run.offset),
                run.stride, run.length, run.count);
    packed += run.bytes();
    bytes -= run.bytes();
  }
}

void Cursor::unpack(const std::byte* packed, std::byte* base, std::size_t bytes) noexcept {
  while (bytes != 0) {
    const Run run = next(bytes);
    copy_blocks(displaced(base, run.offset), run.stride, packed,
                static_cast<std::int64_t>(run.length), run.length, run.count);
    packed += run.bytes();
    bytes -= run.bytes();
  }
}

void copy_between(std::byte* to, const Layout* to_layout, const std::byte* from,
                  const Layout* from_layout, std::size_t bytes) noexcept {
  Cursor writer{to_layout, bytes};
  Cursor reader{from_layout, bytes};
  if (to_layout == nullptr) {
    return reader.pack(from, to, bytes);
  }
  if (from_layout == nullptr) {
    return writer.unpack(from, to, bytes);
  }
  while (bytes != 0) {
    const std::uint64_t length = std::min({writer.peek().length, reader.peek().length, bytes});
    const Run out = recut(writer.peek(), length);
    const Run in = recut(reader.peek(), length);
    std::uint64_t count = std::min(out.count, in.count);
    if (count * length > bytes) {
      count = bytes / length;
    }
    copy_blocks(displaced(to, out.offset), out.stride, displaced(from, in.offset), in.stride,
                length, count);
    writer.next(count * length);
    reader.next(count * length);
    bytes -= count * length;
  }
}

bool holds_whole_elements(const Layout& layout, std::size_t element) noexcept {
  const detail::LayoutData* data = detail::LayoutData::of(layout);
  return data == nullptr || data->granule % element == 0;
}

} // namespace farside
