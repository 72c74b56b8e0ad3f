#pragma once

#include "data/run.hpp"

#include <farside/layout.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace farside::detail {

/// The normal form of a layout that is not empty: either `runs` or `parts`, repeated along
/// `dimensions`. One with runs is a leaf. Parts are shared, so nesting a layout does not copy it.
///
/// No run is empty, a run of several blocks is not contiguous, every dimension counts at least 2,
/// and only a leaf can be contiguous. The size and the distance between the bounds fit a ptrdiff_t,
/// so nothing that walks a layout need check for overflow.
struct LayoutData {
  struct Part {
    std::shared_ptr<const LayoutData> data;
    std::int64_t offset = 0;
    std::int64_t end = 0; ///< the size of this part and those before it
  };

  std::vector<Run> runs = {};
  std::vector<Part> parts = {};
  std::vector<Dimension> dimensions = {}; ///< the fastest first
  std::int64_t size = 0;
  std::int64_t lower_bound = 0;
  std::int64_t upper_bound = 0;
  std::uint64_t granule = 0; ///< the greatest common divisor of the blocks' lengths
  std::size_t depth = 0;     ///< the levels of parts above the deepest leaf

  /// Null for an empty layout.
  static const LayoutData* of(const Layout& layout) noexcept { return layout.data_.get(); }
};

} // namespace farside::detail
