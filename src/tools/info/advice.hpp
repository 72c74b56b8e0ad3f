#pragma once

#include "tools/info/patterns.hpp"

#include <string>
#include <vector>

namespace farside::info {

/// What --tune found for one pattern. Times are in microseconds.
struct Measurement {
  Pattern pattern;
  double as_set = 0;
  double native = 0;
  double batched = 0;
  bool batches_as_set = false;
  bool completes_alone = false; ///< while the target makes no calls and has no progress thread
};

struct Advice {
  std::string setting; ///< "FARSIDE_NATIVE_THRESHOLD=4096"
  std::string reason;
};

/// `level` is that of the measurements. Empty if the settings in force do as well as any.
std::vector<Advice> advise(const std::vector<Measurement>& measurements, Offload level);

/// The best FARSIDE_NATIVE_THRESHOLD. If batches win at every size, twice the largest.
std::size_t best_threshold(const std::vector<Measurement>& measurements, Offload level);

} // namespace farside::info
