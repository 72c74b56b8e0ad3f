#pragma once

// All ranks turn to one, whose link and core are no faster than theirs.

#include "cluster.hpp"

#include <array>

namespace farside::simulation {

enum class Rush : std::uint8_t { lock, counter, puts, gets, functions };
inline constexpr std::array rush_names{"lock", "counter", "puts", "gets", "functions"};

struct Strain {
  /// What the target's heap has grown by at its peak, and the part that is buffers for messages.
  std::int64_t heap = 0;
  std::int64_t buffers = 0;
  std::int64_t watches = 0; ///< the connections of its watchdog
  /// The most rounds that others have finished during any one rank's round. If all take turns, that
  /// is the number of ranks.
  std::int64_t overtaken = 0;
};

/// Every rank is a node, and all but the target do their rounds. Throws if the run fails.
Strain strain_of(Rush rush, int ranks, int rounds, Offload offload = Offload::none);

} // namespace farside::simulation
