#pragma once

#include "core/shortage.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace farside {

/// Hands out offsets, and touches no memory. Best fit, lowest offset first, so the same calls give
/// the same offsets in every process. Each call takes O(log n). Not thread-safe.
/// A call that throws std::bad_alloc has changed nothing, and those that give back never throw.
class RangeAllocator {
public:
  struct Range {
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;

    [[nodiscard]] std::uint64_t end() const noexcept { return offset + bytes; }
    friend bool operator==(const Range&, const Range&) = default;
  };

  /// Makes `range`, which overlaps nothing known, available. It merges with free neighbours.
  void add(Range range);
  /// Makes it known as one allocation.
  void add_allocated(Range range);
  /// Takes away the allocation that starts at `offset`.
  void remove_allocated(std::uint64_t offset) noexcept;
  /// Takes away a range that `free_range_at` returned.
  void remove(Range range) noexcept;

  /// `alignment` is a power of two. No bytes count as one, so that live offsets are distinct.
  /// Fails only if no free range fits, and searches linearly just before it comes to that.
  std::optional<std::uint64_t> allocate(std::uint64_t bytes, std::uint64_t alignment = 1);
  /// The allocation that started at `offset`; nothing if none did.
  std::optional<Range> free(std::uint64_t offset) noexcept;

  /// Makes two allocations of the one at `offset`, of which the first has `bytes`.
  void split(std::uint64_t offset, std::uint64_t bytes);
  /// Lengthens the one at `offset` to `bytes`. False unless so much is free right after it.
  bool extend(std::uint64_t offset, std::uint64_t bytes);

  /// The allocation, or the longest free range, that holds the byte at `offset`.
  [[nodiscard]] std::optional<Range> allocation_at(std::uint64_t offset) const noexcept;
  [[nodiscard]] std::optional<Range> free_range_at(std::uint64_t offset) const noexcept;

  [[nodiscard]] std::uint64_t free_bytes() const noexcept { return free_bytes_; }
  [[nodiscard]] std::uint64_t largest_free() const noexcept;

private:
  using Key = std::pair<std::uint64_t, std::uint64_t>;
  using BySize = std::set<Key, std::less<>, PersistentAllocator<Key>>;
  struct Entry {
    std::uint64_t bytes = 0;
    BySize::node_type spare; ///< an allocation holds the node that it needs once it is free
  };
  using BytesByOffset = std::map<std::uint64_t, Entry, std::less<>,
                                 PersistentAllocator<std::pair<const std::uint64_t, Entry>>>;
  /// All the heap memory that one range needs, with `spare` filled.
  using Node = BytesByOffset::node_type;

  Node make_node();
  static std::optional<Range> find(const BytesByOffset& ranges, std::uint64_t offset) noexcept;
  [[nodiscard]] std::optional<Range> best_fit(std::uint64_t bytes, std::uint64_t alignment) const;
  Node take(Range range) noexcept;
  void insert(Range range, Node node) noexcept;
  void merge(Range range, Node node) noexcept;

  BytesByOffset allocated_;
  BytesByOffset free_; ///< no two are adjacent
  BySize by_size_;     ///< `free_`, as bytes and offset
  std::uint64_t free_bytes_ = 0;
  Node unused_; ///< for a program that allocates and frees in turn
};

} // namespace farside
