#pragma once

#include "core/os/thread_number.hpp"
#include "core/spin.hpp"

#include <farside/detail/direct.hpp>
#include <farside/stats.hpp>

#include <array>
#include <mutex>
#include <vector>

namespace farside::detail {

/// Counts a window's operations by load and store, for each thread and segment. Thread-safe.
class Tallies {
public:
  explicit Tallies(std::size_t segments) : shared_(segments) {}
  Tallies(const Tallies&) = delete;
  Tallies& operator=(const Tallies&) = delete;
  ~Tallies();

  /// For `DirectPort::tallies`.
  [[nodiscard]] const std::atomic<DirectTally*>* rows() const noexcept { return rows_.data(); }
  /// For what the inlined code has not counted. From then on it can, in this thread.
  void add(std::size_t segment, std::size_t each, std::size_t count) noexcept;

  /// Calls `visit` with a segment's index and a tally, several times for each.
  template <class Visit> void for_each(Visit visit) const {
    const auto visit_row = [&](const DirectTally* row) {
      for (std::size_t index = 0; row != nullptr && index < shared_.size(); ++index) {
        visit(index, row[index]);
      }
    };
    visit_row(shared_.data());
    for (const std::atomic<DirectTally*>& row : rows_) {
      visit_row(row.load(std::memory_order_acquire));
    }
  }
  void add_to(Traffic& total) const noexcept;

private:
  std::array<std::atomic<DirectTally*>, thread_numbers> rows_{};
  SpinLock lock_;                   ///< of writes to the next
  std::vector<DirectTally> shared_; ///< by the threads that have no row
};

} // namespace farside::detail
