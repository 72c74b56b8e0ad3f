#pragma once

// What the calls of workload.hpp cost each rank.

#include "cluster.hpp"
#include "workload.hpp"

namespace farside::simulation {

/// Each figure is that of the rank with the most.
struct Cost {
  std::int64_t messages = 0;
  std::int64_t bytes = 0;
  /// How long it takes if each message takes one step, and nothing else takes any time.
  std::int64_t steps = 0;
  // Afterwards.
  std::int64_t connections = 0;
  std::int64_t heap = 0; ///< less the buffers of messages
  std::int64_t buffers = 0;
  /// What it has added to the heap, for good and at its peak. Buffers count only in the second.
  std::int64_t kept = 0;
  std::int64_t peak = 0;
  /// Of all ranks together, as their own statistics count.
  std::int64_t all_messages = 0;
  std::int64_t all_connections = 0;
};

struct Census {
  std::array<Cost, call_names.size()> calls;
  Launcher::Use bootstrap;
  /// Watchdogs' connections, once every rank has waited long for a signal from any.
  std::int64_t watches = 0;

  const Cost& operator[](Call call) const { return calls.at(static_cast<std::size_t>(call)); }
};

/// Throws if the run fails.
Census take_census(std::vector<int> nodes, Offload offload = Offload::none,
                   const Settings& settings = {});

} // namespace farside::simulation
