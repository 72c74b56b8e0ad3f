#pragma once

#include "core/spin.hpp"
#include "memory/slabs.hpp"
#include "window/segments.hpp"

#include <atomic>
#include <mutex>
#include <optional>

namespace farside::detail {

/// The records of one rank's heap. Symmetric allocations grow up from the segment's start and local
/// ones down from its end, so that the symmetric ones see the same free ranges on every rank.
/// Whatever is free beside the gap between the two goes back to the gap. Thread-safe.
class HeapState {
public:
  enum class Kind { local, symmetric };
  using Range = RangeAllocator::Range;

  /// `backing`, which may be null, is that of a segment that is reserved on demand.
  HeapState(std::span<std::byte> segment, int rank, const Backing* backing);

  /// Finds a place, and touches no memory. Throws `out_of_memory`.
  std::uint64_t allocate(Kind kind, std::size_t bytes, std::size_t alignment);
  void deallocate(Kind kind, std::uint64_t offset);

  /// Throws unless a symmetric allocation starts there.
  [[nodiscard]] Range symmetric_at(std::uint64_t offset);
  /// Gives it at least that size where it is. False if that, or its alignment, cannot be had.
  bool try_extend(Range symmetric, std::size_t bytes, std::size_t alignment);
  /// Frees what it has beyond that size.
  void trim(Range symmetric);

  /// The bytes that `reserve` would take from the system.
  [[nodiscard]] std::size_t unreserved(Kind kind, Range range) const noexcept {
    const std::uint64_t start = unreserved_start_.load(std::memory_order_acquire);
    const std::uint64_t end = unreserved_end_.load(std::memory_order_acquire);
    return start >= end || range.end() <= start || range.offset >= end ? 0
           : kind == Kind::symmetric ? std::min(range.end(), end) - start
                                     : end - std::max(range.offset, start);
  }
  /// Memory stays reserved until the window ends: a fabric may have registered it.
  void reserve(Kind kind, Range range);

  [[nodiscard]] std::span<std::byte> memory(Range range) const noexcept {
    return segment_.subspan(range.offset, range.bytes);
  }
  [[nodiscard]] std::size_t available();
  [[nodiscard]] int rank() const noexcept { return rank_; }

private:
  RangeAllocator& ranges(Kind kind) noexcept { return kind == Kind::local ? local_ : symmetric_; }
  [[nodiscard]] std::size_t free_bytes() const noexcept;
  std::optional<std::uint64_t> allocate_range(Kind kind, std::uint64_t bytes,
                                              std::uint64_t alignment);
  std::optional<std::uint64_t> allocate_small(std::uint64_t bytes);
  void widen_gap() noexcept;
  void check_alignment(std::size_t alignment) const;
  bool take_from_gap(Kind kind, std::uint64_t bytes, std::uint64_t alignment);

  std::span<std::byte> segment_;
  int rank_;
  SpinLock lock_;
  RangeAllocator symmetric_;
  RangeAllocator local_;
  Slabs slabs_{local_};
  std::uint64_t gap_start_ = 0;
  std::uint64_t gap_end_;

  const Backing* backing_;
  std::mutex reserving_;
  std::atomic<std::uint64_t> unreserved_start_ = 0;
  std::atomic<std::uint64_t> unreserved_end_;
};

} // namespace farside::detail
