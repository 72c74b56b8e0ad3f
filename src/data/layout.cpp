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

/// Collects runs in order, merging adjacent blocks first and evenly spaced ones second.
class Builder {
public:
  /// Growing by doubling would touch twice the memory, and so have malloc return it to the kernel.
  explicit Builder(std::size_t most_runs) {
    data_.runs.reserve(std::min(most_runs, Layout::max_blocks));
  }

  void add_block(std::int64_t offset, std::int64_t length) {
    cover(length, offset, plus(offset, length));
    add({.offset = offset, .length = static_cast<std::uint64_t>(length)});
  }

  void add_layout(const Layout& part) {
    cover(static_cast<std::int64_t>(part.size()), part.lower_bound(), part.upper_bound());
    for (Cursor cursor{&part, 0}; cursor.remaining() != 0;) {
      add(cursor.next(cursor.remaining()));
    }
  }

  /// Null if nothing was added.
  std::shared_ptr<const LayoutData> finish() {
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
  void cover(std::int64_t size, std::int64_t lower, std::int64_t upper) {
    const bool first = data_.size == 0;
    data_.size = plus(data_.size, size);
    set_bounds(data_, first ? lower : std::min(lower, data_.lower_bound),
               first ? upper : std::max(upper, data_.upper_bound));
  }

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

/// The runs that a cursor yields. At most the layout's size, so it cannot overflow.
std::size_t unrolled_runs(const LayoutData& data) noexcept {
  std::size_t runs = data.runs.size();
  for (const Dimension& dimension : data.dimensions) {
    runs *= dimension.count;
  }
  return runs;
}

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
                  .dimensions = {},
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
  Builder builder{blocks.size()};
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
  // The parts' dimensions are unrolled. Refuse too much of that before it takes any memory. Each
  // part may yet merge with the one before it.
  std::size_t runs = 0;
  for (const Layout& part : parts) {
    runs += has_bytes(part) ? unrolled_runs(*part.data_) - 1 : 0;
    if (runs >= max_blocks) {
      too_many_blocks();
    }
  }
  Builder builder{runs + parts.size()};
  for (const Layout& part : parts) {
    if (has_bytes(part)) {
      builder.add_layout(part);
    }
  }
  return Layout{builder.finish()};
}

Layout Layout::repeated(Dimension dimension) const {
  if (data_ == nullptr || dimension.count == 0) {
    return {};
  }
  if (dimension.count == 1) {
    return *this;
  }
  auto data = std::make_shared<LayoutData>(*data_);
  repeat(*data, dimension);
  return Layout{std::move(data)};
}

Layout Layout::shifted(std::ptrdiff_t offset) const {
  if (data_ == nullptr || offset == 0) {
    return *this;
  }
  auto data = std::make_shared<LayoutData>(*data_);
  set_bounds(*data, plus(data->lower_bound, offset), plus(data->upper_bound, offset));
  for (Run& run : data->runs) {
    run.offset += offset;
  }
  return Layout{std::move(data)};
}

Layout Layout::first(std::size_t bytes) const {
  if (bytes >= size()) {
    return *this;
  }
  std::vector<Layout> parts;
  for (Cursor cursor{this, 0}; bytes != 0; bytes -= parts.back().size()) {
    const Run run = cursor.next(bytes);
    parts.push_back(strided(run.length, {{run.count, run.stride}}).shifted(run.offset));
  }
  return concatenate(parts);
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
  return data_ == nullptr || data_->runs.front().length == size();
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
