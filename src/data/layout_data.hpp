#pragma once

#include "data/run.hpp"

#include <farside/layout.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace farside::detail {

/// The normal form of a layout that is not empty: `runs`, repeated along `dimensions`.
///
/// No run is empty, a run of several blocks is not contiguous, and every dimension counts at least
/// 2. The size and the distance between the bounds fit a ptrdiff_t, so nothing that walks a layout
/// need check for overflow.
struct LayoutData {
  std::vector<Run> runs;
  std::vector<Dimension> dimensions; ///< the fastest first
  std::int64_t size = 0;
  std::int64_t lower_bound = 0;
  std::int64_t upper_bound = 0;
  std::uint64_t granule = 0; ///< the greatest common divisor of the blocks' lengths

  /// Null for an empty layout.
  static const LayoutData* of(const Layout& layout) noexcept { return layout.data_.get(); }
};

} // namespace farside::detail
