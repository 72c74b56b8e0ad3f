#include "transport/liveness/host_watcher.hpp"

#include "core/text.hpp"

#include <algorithm>

namespace farside::transport::watchdog {

void HostWatcher::watch(std::uint64_t peer, const Card& card) {
  const std::vector<IpAddress> addresses = routes_to(card);
  if (addresses.empty()) {
    fail(ErrorCode::transport, "a rank on another host has no IP address but ones that this host ",
         "has too; set FARSIDE_INTERFACE to an interface that joins the hosts");
  }
  for (const IpAddress& address : addresses) {
    routes_[peer].emplace_back(poller_, address, card, timeout_, [this, peer] { review(peer); });
  }
  review(peer);
}

void HostWatcher::tick(std::chrono::milliseconds elapsed) {
  for (const std::uint64_t peer : std::exchange(unsettled_, {})) {
    for (Route& route : routes_.at(peer)) {
      route.tick(elapsed);
    }
    review(peer);
  }
}

void HostWatcher::review(std::uint64_t peer) {
  const std::list<Route>& routes = routes_.at(peer);
  const auto count = [&routes](Route::State state) {
    return std::count_if(routes.begin(), routes.end(),
                         [state](const Route& route) { return route.state() == state; });
  };
  std::string cause;
  if (count(Route::State::peer_ended) > 0) {
    cause = "has ended";
  } else if (count(Route::State::broken) == std::ssize(routes)) {
    for (const Route& route : routes) {
      cause += (cause.empty() ? "has ended or cannot be reached (" : "; ") + route.failure();
    }
    cause += ")";
  } else {
    if (count(Route::State::waiting) + count(Route::State::connecting) > 0) {
      unsettled_.insert(peer);
    }
    return;
  }
  routes_.erase(peer);
  unsettled_.erase(peer);
  lost_(peer, cause);
}

} // namespace farside::transport::watchdog
