#pragma once

#include "core/front_end/dialect.hpp"

#include <atomic>
#include <string>

namespace farside::detail {

/// Says a place in a window as its program wrote it: as an index, a displacement or an offset.
/// Thread-safe.
class Vocabulary {
public:
  /// `unit` is the bytes of an element or of a displacement, and 0 if the program counts bytes.
  void set(Dialect dialect, std::size_t unit) noexcept {
    dialect_.store(dialect, std::memory_order_relaxed);
    unit_.store(unit, std::memory_order_relaxed);
  }
  [[nodiscard]] Dialect dialect() const noexcept {
    return dialect_.load(std::memory_order_relaxed);
  }

  /// "index 8", "displacement 8" or "offset 64".
  [[nodiscard]] std::string place(std::uint64_t offset) const;
  /// "index 8 (offset 64)".
  [[nodiscard]] std::string place_and_offset(std::uint64_t offset) const;
  /// "3 elements at index 7 lie outside the 8 elements of rank 1". `remark` follows the place, and
  /// `limit` is the segment's size, or INT64_MAX in a dynamic window.
  [[nodiscard]] std::string excess(std::uint64_t offset, std::uint64_t bytes, std::uint64_t limit,
                                   int rank, const std::string& remark = {}) const;

private:
  /// 0 unless the program can have written `offset` in it.
  [[nodiscard]] std::size_t unit_of(std::uint64_t offset) const noexcept;

  std::atomic<Dialect> dialect_ = Dialect::native;
  std::atomic<std::size_t> unit_ = 0;
};

} // namespace farside::detail
