#pragma once

#include <sched.h>

#include <cstdint>

namespace farside::bootstrap {

/// Where a process runs, in a form that ranks exchange.
struct Host {
  /// Equal under one kernel, where processes compete for the same cores.
  std::uint64_t machine;
  /// Equal where, further, they have one host name. Those try to share memory, whatever
  /// containers they are in.
  std::uint64_t host;
  cpu_set_t cores;
};

Host this_host();

} // namespace farside::bootstrap
