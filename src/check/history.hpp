#pragma once

#include "check/order.hpp"

#include <functional>
#include <map>
#include <tuple>

namespace farside::check {

/// The accesses that have been carried out on one segment: the latest of each rank on each range,
/// for at least the last `remembered` ranges.
class History {
public:
  static constexpr std::size_t remembered = std::size_t{1} << 15;

  void add(const Access& access);
  /// Calls `visit` with each that overlaps `access` and clashes with it.
  void for_each_clash(const Access& access, const std::function<void(const Access&)>& visit) const;

private:
  /// Accesses that clash with the same others, and whose lengths are within a factor of two. So a
  /// search knows how far back one can begin.
  struct Sort {
    bool writes;
    bool is_atomic;
    std::int64_t longest;
    friend auto operator<=>(const Sort&, const Sort&) = default; // NOLINT(modernize-use-nullptr)
  };
  using Shelf = std::map<std::tuple<std::int64_t, std::int64_t, int>, Access>; ///< begin, end, rank
  using Generation = std::map<Sort, Shelf>;

  Generation young_;
  Generation old_;
  std::size_t young_count_ = 0;
};

} // namespace farside::check
