#pragma once

#include "window/direct_table.hpp"
#include "window/insight/tallies.hpp"
#include "window/segments.hpp"

#include <farside/detail/direct.hpp>

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

namespace farside::detail {

/// What a window's operations may do without being checked and planned: the table of segments
/// that the inlined code indexes, and the epoch in which a remembered plan holds. Thread-safe.
///
/// There are two tables. One is open. The other is in force while locks are taken on first touch,
/// and has only the segments that are locked already; so a lock-all swaps a pointer, and no more.
class FastPaths {
public:
  /// In a port's `attention`, for good: every flush must come to the library.
  static constexpr std::uint32_t wary = 1U << 31;

  /// With `counting`, a segment opens only to code that counts what it does.
  FastPaths(const Segments& segments, bool counting);

  /// Keeps `port` up to date from now on.
  void serve(DirectPort& port);

  /// Null unless it is counting. Its segments are those of the tables.
  [[nodiscard]] Tallies* tallies() const noexcept { return tallies_.get(); }

  [[nodiscard]] std::uint64_t epoch() const noexcept {
    return epoch_.load(std::memory_order_acquire);
  }
  /// Makes every remembered plan out of date.
  void advance_epoch() noexcept { ++epoch_; }

  /// For NIC atomics: no atomic takes the inlined path.
  void bar_atomics() noexcept;

  /// While `on`, only the segments that were admitted are open.
  void restrict(bool on) noexcept;
  void admit(int rank) noexcept;
  void dismiss(int rank) noexcept;
  [[nodiscard]] bool is_admitted(int rank) const noexcept;

  /// For good: a rank of this node that is lost, or all of a window that is revoked or freed.
  void shut(int rank) noexcept;
  void shut_all() noexcept;
  /// For good: every flush comes to the library.
  void make_wary() noexcept;

private:
  [[nodiscard]] std::size_t index_of(int rank) const noexcept {
    return static_cast<std::size_t>(rank - first_);
  }
  void shut_some(std::span<const Segment> some) noexcept;
  /// Under the mutex.
  void update_ports() noexcept;

  const Segments& segments_;
  int first_;
  DirectTable open_;
  DirectTable restricted_;
  std::unique_ptr<Tallies> tallies_;
  std::atomic<std::uint64_t> DirectSegment::*limit_; ///< the one of the two that is in use
  std::atomic<std::uint64_t> epoch_ = 1;

  std::mutex mutex_; ///< of the rest, and of changes to the tables
  bool is_restricted_ = false;
  bool is_wary_ = false;
  std::vector<DirectPort*> ports_;
};

} // namespace farside::detail
