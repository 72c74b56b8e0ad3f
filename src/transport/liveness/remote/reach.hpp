#pragma once

// Which of a host's interfaces another host can reach. Asked once, before a back end is used.

#include "core/bytes.hpp"
#include "transport/liveness/remote/card.hpp"
#include "transport/liveness/remote/listener.hpp"

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace farside::transport::watchdog {

/// The interfaces that a rank could use, and a port that takes connections on them.
struct Beacon {
  struct Interface {
    std::string name;
    IpAddress address;
  };

  /// It stands for as long as `listening` does.
  static Beacon at(const ListeningSocket& listening);
  static Beacon unpack(ByteSpan packed);
  [[nodiscard]] Bytes pack() const;
  /// "eth0 10.0.0.2, docker0 172.17.0.1".
  [[nodiscard]] std::string describe() const;

  std::string network_stack;
  std::uint16_t port = 0;
  std::vector<Interface> interfaces;
};

enum class Reach : std::uint8_t {
  impossible, ///< the address would lead back to the caller's own host
  doubtful,   ///< no connection came about, which a firewall could explain
  certain,
};

/// By interface of `beacon`, which is on another host. Takes a round trip if all that are `wanted`
/// can be reached, and 2 s at most.
std::vector<Reach> try_to_reach(const Beacon& beacon, const std::set<std::string>& wanted);

} // namespace farside::transport::watchdog
