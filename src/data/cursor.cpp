#include "data/cursor.hpp"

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

} // namespace

void Cursor::next_run() noexcept {
  if (++run_index_ == data_->runs.size()) {
    run_index_ = 0;
    // An odometer. Bytes remain, so some dimension does not wrap.
    for (std::size_t d = 0;; ++d) {
      const Dimension& dimension = data_->dimensions[d];
      if (++indices_[d] < dimension.count) {
        origin_ += dimension.stride;
        break;
      }
      indices_[d] = 0;
      origin_ -= static_cast<std::int64_t>(dimension.count - 1) * dimension.stride;
    }
  }
  run_ = data_->runs[run_index_];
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
