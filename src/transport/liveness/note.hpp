#pragma once

#include <chrono>
#include <cstdint>

namespace farside::transport {

/// Liveness is timed in the watchdog's ticks, which stand still while this process is stopped.
inline constexpr std::chrono::milliseconds tick_period{100};
using Ticks = std::chrono::duration<std::int64_t, std::deci>;
static_assert(Ticks{1} == tick_period);

/// What is known, lately, of a process on another host.
enum class Presence : std::uint32_t {
  unknown,        ///< not asked, stopped, or out of reach
  serving,        ///< it says that it polls its back end
  idle,           ///< it says that it does not
  no_descriptors, ///< it polls, but cannot accept a connection
  refusing,       ///< its port is closed: it has ended, unless a firewall pretends so
};

/// What one watchdog tells another.
struct Note {
  enum class Kind : std::uint32_t {
    question,
    answer,
    farewell, ///< the sender has given the receiver up
  };

  std::uint64_t from;
  std::uint64_t to;
  Kind kind;
  Presence presence = Presence::unknown; ///< in an answer
};

/// How long silence may last under `Settings::peer_timeout`. TCP probes in whole seconds, so the
/// least is 2 s. Without a timeout it is TCP's longest pause between retransmissions: what has not
/// come that long after the network is back is lost.
constexpr Ticks patience_for(std::chrono::milliseconds peer_timeout) noexcept {
  using namespace std::chrono_literals;
  return peer_timeout == 0ms ? 120s
         : peer_timeout < 2s ? 2s
                             : std::chrono::ceil<Ticks>(peer_timeout);
}

} // namespace farside::transport
