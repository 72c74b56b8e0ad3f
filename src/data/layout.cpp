#include <farside/layout.hpp>

#include "core/text.hpp"
#include "data/cursor.hpp"
#include "data/layout_data.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace farside {
namespace {

using detail::LayoutData;
using Shared = std::shared_ptr<const LayoutData>;

/// A part of at most this many runs is copied into a concatenation, where it may merge with its
/// neighbours and is quicker to walk. A longer one is shared.
constexpr std::size_t most_unrolled_runs = 4;
/// Shifting or repeating copies a list of up to this many runs or parts, and shares a longer one.
constexpr std::size_t most_copied_entries = 64;
/// Concatenation adds no level below this one, which bounds the recursion of those that visit them
/// all. Repetition does, but at least doubles the size each time.
constexpr std::size_t deepest_concatenation = 16;

template <class A, class B> [[noreturn]] void overflow(A a, const char* sign, B b) {
  fail(ErrorCode::invalid_argument, "a layout's offsets or size overflow: ", a, sign, b,
       " does not fit in 63 bits");
}

std::int64_t plus(std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  if (__builtin_add_overflow(a, b, &result)) {
    overflow(a, " + ", b);
  }
  return result;
}

template <class A, class B> std::int64_t times(A a, B b) {
  std::int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) {
    overflow(a, " * ", b);
  }
  return result;
}

void set_bounds(LayoutData& data, std::int64_t lower, std::int64_t upper) {
  if (std::int64_t extent = 0; __builtin_sub_overflow(upper, lower, &extent)) {
    overflow(upper, " - ", lower);
  }
  data.lower_bound = lower;
  data.upper_bound = upper;
}

[[noreturn]] void too_many_blocks() {
  fail(ErrorCode::limit_exceeded, "a layout has more than ", Layout::max_blocks,
       " irregular blocks; split the transfer, or describe regular parts with strides");
}

/// Whether `stride` is where `count` steps of `step` lead.
bool continues(std::uint64_t count, std::int64_t step, std::int64_t stride) noexcept {
  std::int64_t end = 0;
  return !__builtin_mul_overflow(count, step, &end) && end == stride;
}

/// Adds an outermost dimension of at least 2, merged into the one below if it continues that.
void repeat(LayoutData& data, Dimension outer) {
  const std::int64_t reach = times(outer.count - 1, outer.stride);
  data.size = times(data.size, outer.count);
  set_bounds(data, plus(data.lower_bound, std::min<std::int64_t>(reach, 0)),
             plus(data.upper_bound, std::max<std::int64_t>(reach, 0)));

  const bool one_run = data.runs.size() == 1;
  if (!data.dimensions.empty()) {
    if (Dimension& last = data.dimensions.back();
        continues(last.count, last.stride, outer.stride)) {
      last.count *= outer.count;
      return;
    }
  } else if (one_run) {
    Run& run = data.runs.front();
    if (run.count == 1 && continues(run.length, 1, outer.stride)) {
      data.granule = run.length *= outer.count;
      return;
    }
    if (run.count == 1) {
      run.stride = outer.stride;
    }
    if (run.count == 1 || continues(run.count, run.stride, outer.stride)) {
      run.count *= outer.count;
      return;
    }
  }
  if (data.dimensions.size() + (one_run ? 1 : 0) == Layout::max_dimensions) {
    fail(ErrorCode::limit_exceeded, "a layout has more than ", Layout::max_dimensions,
         " dimensions that cannot be merged; split the transfer");
  }
  data.dimensions.push_back(outer);
}

/// Adds `size` bytes between those bounds.
void cover(LayoutData& data, std::int64_t size, std::int64_t lower, std::int64_t upper) {
  const bool first = data.size == 0;
  data.size = plus(data.size, size);
  set_bounds(data, first ? lower : std::min(lower, data.lower_bound),
             first ? upper : std::max(upper, data.upper_bound));
}

/// Collects the runs of a leaf in order, merging adjacent blocks first and evenly spaced ones
/// second.
class LeafBuilder {
public:
  /// Growing by doubling would touch twice the memory, and so have malloc return it to the kernel.
  void reserve(std::size_t most_runs) {
    data_.runs.reserve(std::min(most_runs, Layout::max_blocks));
  }

  void add_block(std::int64_t offset, std::int64_t length) {
    cover(data_, length, offset, plus(offset, length));
    add({.offset = offset, .length = static_cast<std::uint64_t>(length)});
  }

  /// The first `bytes` of `part`, moved by `offset`.
  void add_runs(const LayoutData& part, std::int64_t offset, std::int64_t bytes) {
    for (Cursor cursor{part}; bytes != 0;) {
      Run run = cursor.next(static_cast<std::size_t>(bytes));
      const auto size = static_cast<std::int64_t>(run.bytes());
      const auto [low, high] = std::minmax({run.offset, run.offset_of(run.count - 1)});
      cover(data_, size, plus(low, offset),
            plus(high + static_cast<std::int64_t>(run.length), offset));
      run.offset += offset;
      add(run);
      bytes -= size;
    }
  }

  /// Null if nothing was added.
  Shared finish() {
    if (data_.size == 0) {
      return nullptr;
    }
    close();
    if (data_.runs.size() < data_.runs.capacity() / 4) {
      data_.runs.shrink_to_fit();
    }
    return std::make_shared<const LayoutData>(std::move(data_));
  }

private:
  void add(const Run& run) {
    if (open_.length != 0 && open_.count == 1 && run.count == 1 &&
        continues(open_.length, 1, run.offset - open_.offset)) {
      open_.length += run.length;
      return;
    }
    close();
    open_ = run;
  }

  void close() {
    if (open_.length == 0) {
      return;
    }
    if (!data_.runs.empty() && data_.runs.back().length == open_.length) {
      Run& last = data_.runs.back();
      const std::int64_t step = open_.offset - last.offset_of(last.count - 1);
      if ((last.count == 1 || last.stride == step) && (open_.count == 1 || open_.stride == step)) {
        last.count += open_.count;
        last.stride = step;
        return;
      }
    }
    if (data_.runs.size() == Layout::max_blocks) {
      too_many_blocks();
    }
    data_.granule = std::gcd(data_.granule, open_.length);
    data_.runs.push_back(open_);
  }

  LayoutData data_;
  Run open_; ///< may still grow, so it is not yet in `data_`
};

/// The runs that a cursor yields of a leaf. At most its size, so it cannot overflow.
std::size_t unrolled_runs(const LayoutData& leaf) noexcept {
  std::size_t runs = leaf.runs.size();
  for (const Dimension& dimension : leaf.dimensions) {
    runs *= dimension.count;
  }
  return runs;
}

void append_part(LayoutData& whole, const Shared& part, std::int64_t offset) {
  if (whole.parts.size() == Layout::max_blocks) {
    too_many_blocks();
  }
  cover(whole, part->size, plus(part->lower_bound, offset), plus(part->upper_bound, offset));
  whole.granule = std::gcd(whole.granule, part->granule);
  whole.depth = std::max(whole.depth, part->depth + 1);
  whole.parts.push_back({part, offset, whole.size});
}

/// The same bytes as `data`, to be changed.
LayoutData copy_of(const Shared& data) {
  if (data->runs.size() + data->parts.size() <= most_copied_entries) {
    return *data;
  }
  LayoutData whole;
  append_part(whole, data, 0);
  return whole;
}

/// Collects layouts in order.
class Concatenation {
public:
  void add(const Shared& part, std::int64_t offset) {
    if (part->depth == 0 && unrolled_runs(*part) <= most_unrolled_runs) {
      leaf_.add_runs(*part, offset, part->size);
    } else if (part->depth != 0 && part->dimensions.empty() &&
               (part->parts.size() == 1 || part->depth >= deepest_concatenation)) {
      for (const LayoutData::Part& inner : part->parts) {
        add(inner.data, plus(offset, inner.offset));
      }
    } else {
      close_leaf();
      append_part(whole_, part, offset);
    }
  }

  /// The first `bytes` of `part`, which has more.
  void add_start(const LayoutData& part, std::int64_t offset, std::int64_t bytes) {
    if (!part.dimensions.empty()) {
      return add_first_copies(part, offset, bytes);
    }
    if (part.depth == 0) {
      return leaf_.add_runs(part, offset, bytes);
    }
    for (const LayoutData::Part& inner : part.parts) {
      if (inner.end > bytes) {
        const std::int64_t before = inner.end - inner.data->size;
        return add_start(*inner.data, plus(offset, inner.offset), bytes - before);
      }
      add(inner.data, plus(offset, inner.offset));
    }
  }

  /// Null if nothing was added.
  Shared finish() {
    if (whole_.parts.empty()) {
      return leaf_.finish();
    }
    close_leaf();
    return whole_.parts.size() == 1 && whole_.parts.front().offset == 0
               ? whole_.parts.front().data
               : std::make_shared<const LayoutData>(std::move(whole_));
  }

private:
  /// Takes the outermost dimension off: some whole copies along it, and the start of the next.
  void add_first_copies(LayoutData inner, std::int64_t offset, std::int64_t bytes) {
    const Dimension outer = inner.dimensions.back();
    const std::int64_t reach = times(outer.count - 1, outer.stride);
    inner.dimensions.pop_back();
    inner.size /= static_cast<std::int64_t>(outer.count);
    inner.lower_bound -= std::min<std::int64_t>(reach, 0);
    inner.upper_bound -= std::max<std::int64_t>(reach, 0);
    const std::int64_t copies = bytes / inner.size;
    if (copies != 0) {
      auto whole = std::make_shared<LayoutData>(inner);
      if (copies > 1) {
        repeat(*whole, {static_cast<std::size_t>(copies), outer.stride});
      }
      add(whole, offset);
    }
    add_start(inner, plus(offset, copies * outer.stride), bytes % inner.size);
  }

  void close_leaf() {
    if (const Shared leaf = std::exchange(leaf_, {}).finish()) {
      append_part(whole_, leaf, 0);
    }
  }

  LayoutData whole_;
  LeafBuilder leaf_; ///< the runs since the last part
};

} // namespace

Layout Layout::strided(std::size_t unit, std::size_t length,
                       std::span<const Dimension> dimensions) {
  if (unit == 0 || length == 0 ||
      std::any_of(dimensions.begin(), dimensions.end(),
                  [](Dimension dimension) { return dimension.count == 0; })) {
    return {};
  }
  const std::int64_t bytes = times(length, unit);
  LayoutData data{.runs = {{.length = length * unit}},
                  .size = bytes,
                  .upper_bound = bytes,
                  .granule = length * unit};
  for (const Dimension& dimension : dimensions) {
    if (dimension.count > 1) {
      repeat(data, {dimension.count, times(dimension.stride, unit)});
    }
  }
  return Layout{std::make_shared<const LayoutData>(std::move(data))};
}

Layout Layout::indexed(std::size_t unit, std::span<const Block> blocks) {
  LeafBuilder builder;
  builder.reserve(blocks.size());
  for (const Block& block : blocks) {
    if (unit != 0 && block.length != 0) {
      builder.add_block(times(block.offset, unit), times(block.length, unit));
    }
  }
  return Layout{builder.finish()};
}

Layout Layout::concatenate(std::span<const Layout> parts) {
  const auto has_bytes = [](const Layout& part) { return part.data_ != nullptr; };
  if (std::count_if(parts.begin(), parts.end(), has_bytes) == 1) {
    return *std::find_if(parts.begin(), parts.end(), has_bytes);
  }
  Concatenation whole;
  for (const Layout& part : parts) {
    if (has_bytes(part)) {
      whole.add(part.data_, 0);
    }
  }
  return Layout{whole.finish()};
}

Layout Layout::repeated(Dimension dimension) const {
  if (data_ == nullptr || dimension.count == 0) {
    return {};
  }
  if (dimension.count == 1) {
    return *this;
  }
  auto data = std::make_shared<LayoutData>(copy_of(data_));
  repeat(*data, dimension);
  return Layout{std::move(data)};
}

Layout Layout::shifted(std::ptrdiff_t offset) const {
  if (data_ == nullptr || offset == 0) {
    return *this;
  }
  auto data = std::make_shared<LayoutData>(copy_of(data_));
  set_bounds(*data, plus(data->lower_bound, offset), plus(data->upper_bound, offset));
  for (Run& run : data->runs) {
    run.offset = plus(run.offset, offset);
  }
  for (LayoutData::Part& part : data->parts) {
    part.offset = plus(part.offset, offset);
  }
  return Layout{std::move(data)};
}

Layout Layout::first(std::size_t bytes) const {
  if (bytes >= size()) {
    return *this;
  }
  Concatenation start;
  start.add_start(*data_, 0, static_cast<std::int64_t>(bytes));
  return Layout{start.finish()};
}

std::size_t Layout::size() const noexcept {
  return data_ != nullptr ? static_cast<std::size_t>(data_->size) : 0;
}

std::ptrdiff_t Layout::lower_bound() const noexcept {
  return data_ != nullptr ? data_->lower_bound : 0;
}

std::ptrdiff_t Layout::upper_bound() const noexcept {
  return data_ != nullptr ? data_->upper_bound : 0;
}

bool Layout::is_contiguous() const noexcept {
  return data_ == nullptr || (data_->depth == 0 && data_->runs.front().length == size());
}

void Layout::pack(const void* base, void* packed) const noexcept {
  Cursor{this, 0}.pack(static_cast<const std::byte*>(base), static_cast<std::byte*>(packed),
                       size());
}

void Layout::unpack(const void* packed, void* base) const noexcept {
  Cursor{this, 0}.unpack(static_cast<const std::byte*>(packed), static_cast<std::byte*>(base),
                         size());
}

} // namespace farside
