#pragma once

#include "transport/liveness/remote/route.hpp"

#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <set>
#include <string>
#include <utility>

namespace farside::transport::watchdog {

/// Watches peers on other hosts, each over all its routes.
class HostWatcher {
public:
  enum class Evidence : std::uint8_t { ended, refusal, silence };
  /// The peer is no longer watched once this returns.
  using Lost = std::function<void(std::uint64_t peer, const std::string& cause, Evidence)>;

  HostWatcher(Poller& poller, std::chrono::milliseconds timeout, Lost lost)
      : poller_{poller}, timeout_{timeout}, lost_{std::move(lost)} {}

  /// Throws `transport` if the card has no address that could lead to the peer.
  void watch(std::uint64_t peer, const Card& card);
  void tick(std::chrono::milliseconds elapsed);

private:
  void review(std::uint64_t peer);

  Poller& poller_;
  std::chrono::milliseconds timeout_;
  Lost lost_;
  std::map<std::uint64_t, std::list<Route>> routes_;
  std::set<std::uint64_t> unsettled_; ///< peers with a route that needs ticks; the others cost none
};

} // namespace farside::transport::watchdog
