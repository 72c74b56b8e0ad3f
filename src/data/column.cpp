#include "data/column.hpp"

#include <algorithm>
#include <bit>

namespace farside {
namespace {

constexpr std::size_t word_bits = 64;

/// Calls `visit` with the start and the step of each run.
template <class Visit> void for_each_run(std::span<const std::uint64_t> values, Visit visit) {
  for (std::size_t next = 0; next != values.size();) {
    const std::size_t start = next++;
    const std::uint64_t step = next != values.size() ? values[next] - values[start] : 0;
    while (next != values.size() && values[next] - values[next - 1] == step) {
      ++next;
    }
    visit(start, step);
  }
}

} // namespace

Column::Column(std::span<const std::uint64_t> values) : size_{values.size()} {
  if (values.empty()) {
    return;
  }
  std::size_t runs = 0;
  for_each_run(values, [&](std::size_t /*start*/, std::uint64_t /*step*/) { ++runs; });
  const auto [least, most] = std::ranges::minmax(values);
  least_ = least;
  bits_ = word_bits - static_cast<std::size_t>(std::countl_zero(most - least));
  const std::size_t words = (size_ * bits_ + word_bits - 1) / word_bits;

  if (runs == 1 || runs * sizeof(Run) < words * sizeof(std::uint64_t)) {
    runs_.reserve(runs);
    for_each_run(values, [&](std::size_t start, std::uint64_t step) {
      runs_.push_back({start, values[start], step});
    });
    return;
  }
  words_.resize(words);
  for (std::size_t bit = 0; const std::uint64_t value : values) {
    const std::size_t shift = bit % word_bits;
    words_[bit / word_bits] |= (value - least_) << shift;
    if (shift + bits_ > word_bits) {
      words_[bit / word_bits + 1] = (value - least_) >> (word_bits - shift);
    }
    bit += bits_;
  }
}

std::uint64_t Column::look_up(std::size_t index) const noexcept {
  if (!runs_.empty()) {
    return std::prev(std::ranges::upper_bound(runs_, index, {}, &Run::start))->at(index);
  }
  const std::size_t bit = index * bits_;
  const std::size_t shift = bit % word_bits;
  std::uint64_t excess = words_[bit / word_bits] >> shift;
  if (shift + bits_ > word_bits) {
    excess |= words_[bit / word_bits + 1] << (word_bits - shift);
  }
  return least_ + (excess & (UINT64_MAX >> (word_bits - bits_)));
}

std::optional<std::size_t> Column::find(std::uint64_t value) const noexcept {
  for (auto run = runs_.begin(); run != runs_.end(); ++run) {
    const std::size_t end = run + 1 != runs_.end() ? run[1].start : size_;
    const bool falls = run->step > INT64_MAX;
    const std::uint64_t distance = falls ? run->first - value : value - run->first;
    const std::uint64_t steps = run->step == 0 ? 0 : distance / (falls ? -run->step : run->step);
    if (steps < end - run->start && run->at(run->start + steps) == value) {
      return run->start + steps;
    }
  }
  for (std::size_t index = 0; runs_.empty() && index != size_; ++index) {
    if (look_up(index) == value) {
      return index;
    }
  }
  return std::nullopt;
}

} // namespace farside
