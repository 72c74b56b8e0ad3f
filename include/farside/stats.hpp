#pragma once

#include <farside/export.h>

#include <cstdint>
#include <string>

namespace farside {

struct Traffic {
  std::uint64_t operations = 0;
  std::uint64_t bytes = 0;
};

/// What this rank has issued since its runtime started, by path.
struct Stats {
  /// Loads and stores. Counted only under `Settings::stats`, or for a profile.
  Traffic direct;
  Traffic shm_batched;     ///< commands in shared-memory messages
  Traffic cma;             ///< cross-memory attach
  Traffic network_batched; ///< commands in network messages
  Traffic network_native;  ///< the back end's own writes and reads
  Traffic network_atomic;  ///< the back end's own atomics
  /// Messages sent, those of collectives and replies included.
  std::uint64_t shm_messages = 0;
  std::uint64_t network_messages = 0;
  /// Messages received that were malformed or lacked this rank's token.
  std::uint64_t dropped_messages = 0;
  std::uint64_t windows = 0;
};

/// "direct_ops=3 direct_bytes=24 shm_batched_ops=0 ...": the end of the FARSIDE_STATS line.
FARSIDE_API std::string to_string(const Stats& stats);

} // namespace farside
