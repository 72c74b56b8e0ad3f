#include "memory/range_allocator.hpp"

#include <algorithm>
#include <iterator>
#include <limits>

namespace farside {
namespace {

using Range = RangeAllocator::Range;

std::uint64_t padding(std::uint64_t offset, std::uint64_t alignment) noexcept {
  return (0 - offset) & (alignment - 1);
}

} // namespace

void RangeAllocator::add(Range range) {
  if (range.bytes > 0) {
    merge(range, make_node());
  }
}

void RangeAllocator::add_allocated(Range range) {
  Node node = make_node();
  node.key() = range.offset;
  node.mapped().bytes = range.bytes;
  allocated_.insert(std::move(node));
}

void RangeAllocator::remove_allocated(std::uint64_t offset) noexcept {
  unused_ = allocated_.extract(offset);
}

void RangeAllocator::merge(Range range, Node node) noexcept {
  if (const auto before = range.offset > 0 ? free_range_at(range.offset - 1) : std::nullopt) {
    remove(*before);
    range = {before->offset, before->bytes + range.bytes};
  }
  if (const auto after = free_range_at(range.end())) {
    remove(*after);
    range.bytes += after->bytes;
  }
  insert(range, std::move(node));
}

void RangeAllocator::remove(Range range) noexcept { take(range); }

std::optional<std::uint64_t> RangeAllocator::allocate(std::uint64_t bytes,
                                                      std::uint64_t alignment) {
  bytes = std::max<std::uint64_t>(bytes, 1);
  const auto source = best_fit(bytes, alignment);
  if (!source) {
    return std::nullopt;
  }
  const Range taken{source->offset + padding(source->offset, alignment), bytes};
  const Range before{source->offset, taken.offset - source->offset};
  const Range after{taken.end(), source->end() - taken.end()};
  Node for_before = before.bytes > 0 ? make_node() : Node{};
  Node for_after = after.bytes > 0 ? make_node() : Node{};
  Node node = take(*source);
  node.key() = taken.offset;
  node.mapped().bytes = taken.bytes;
  allocated_.insert(std::move(node));
  insert(before, std::move(for_before));
  insert(after, std::move(for_after));
  return taken.offset;
}

std::optional<Range> RangeAllocator::free(std::uint64_t offset) noexcept {
  Node entry = allocated_.extract(offset);
  if (!entry) {
    return std::nullopt;
  }
  const Range range{offset, entry.mapped().bytes};
  merge(range, std::move(entry));
  return range;
}

void RangeAllocator::split(std::uint64_t offset, std::uint64_t bytes) {
  if (Entry& whole = allocated_.at(offset); bytes < whole.bytes) {
    Node rest = make_node();
    rest.key() = offset + bytes;
    rest.mapped().bytes = std::exchange(whole.bytes, bytes) - bytes;
    allocated_.insert(std::move(rest));
  }
}

bool RangeAllocator::extend(std::uint64_t offset, std::uint64_t bytes) {
  Entry& entry = allocated_.at(offset);
  const auto next = free_range_at(offset + entry.bytes);
  if (!next || bytes - entry.bytes > next->bytes) {
    return false;
  }
  entry.bytes = bytes;
  insert({offset + bytes, next->end() - (offset + bytes)}, take(*next));
  return true;
}

std::optional<Range> RangeAllocator::allocation_at(std::uint64_t offset) const noexcept {
  return find(allocated_, offset);
}

std::optional<Range> RangeAllocator::free_range_at(std::uint64_t offset) const noexcept {
  return find(free_, offset);
}

std::uint64_t RangeAllocator::largest_free() const noexcept {
  return by_size_.empty() ? 0 : by_size_.rbegin()->first;
}

std::optional<Range> RangeAllocator::find(const BytesByOffset& ranges,
                                          std::uint64_t offset) noexcept {
  const auto next = ranges.upper_bound(offset);
  if (next == ranges.begin()) {
    return std::nullopt;
  }
  const Range range{std::prev(next)->first, std::prev(next)->second.bytes};
  return offset < range.end() ? std::optional{range} : std::nullopt;
}

std::optional<Range> RangeAllocator::best_fit(std::uint64_t bytes, std::uint64_t alignment) const {
  const auto fits = [&](const auto& entry) {
    return padding(entry.second, alignment) <= entry.first - bytes;
  };
  auto choice = by_size_.lower_bound(Key{bytes, 0});
  if (choice != by_size_.end() && !fits(*choice)) {
    // Many ranges may be long enough but misaligned. Skip to one that fits wherever it starts.
    const bool overflows = alignment - 1 > std::numeric_limits<std::uint64_t>::max() - bytes;
    const auto sure =
        overflows ? by_size_.end() : by_size_.lower_bound(Key{bytes + alignment - 1, 0});
    choice = sure != by_size_.end() ? sure : std::find_if(choice, by_size_.end(), fits);
  }
  if (choice == by_size_.end()) {
    return std::nullopt;
  }
  return Range{choice->second, choice->first};
}

RangeAllocator::Node RangeAllocator::make_node() {
  if (unused_) {
    return std::exchange(unused_, {});
  }
  BySize sizes{Key{}};
  BytesByOffset offsets;
  return offsets.extract(offsets.emplace(0, Entry{0, sizes.extract(sizes.begin())}).first);
}

RangeAllocator::Node RangeAllocator::take(Range range) noexcept {
  Node node = free_.extract(range.offset);
  node.mapped().spare = by_size_.extract(Key{range.bytes, range.offset});
  free_bytes_ -= range.bytes;
  return node;
}

void RangeAllocator::insert(Range range, Node node) noexcept {
  if (range.bytes > 0) {
    BySize::node_type by_size = std::move(node.mapped().spare);
    by_size.value() = {range.bytes, range.offset};
    by_size_.insert(std::move(by_size));
    node.key() = range.offset;
    node.mapped().bytes = range.bytes;
    free_.insert(std::move(node));
    free_bytes_ += range.bytes;
  }
}

} // namespace farside
