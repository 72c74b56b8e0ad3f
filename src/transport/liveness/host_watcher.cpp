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
  std::list<Route> routes;
  for (const IpAddress& address : addresses) {
    routes.emplace_back(poller_, address, card, timeout_, [this, peer] { review(peer); });
  }
  routes_[peer] = std::move(routes);
  review(peer);
}

void HostWatcher::tick(std::chrono::milliseconds elapsed) {
  for (auto next = unsettled_.begin(); next != unsettled_.end();) {
    const std::uint64_t peer = *next++; // which `review` may erase
    for (Route& route : routes_.at(peer)) {
      route.tick(elapsed);
    }
    review(peer);
  }
}

void HostWatcher::review(std::uint64_t peer) {
  persist([&] { unsettled_.insert(peer); }); // so that a tick repeats this, should it throw
  const std::list<Route>& routes = routes_.at(peer);
  const auto count = [&routes](Route::State state) {
    return std::count_if(routes.begin(), routes.end(),
                         [state](const Route& route) { return route.state() == state; });
  };
  std::string cause;
  Evidence evidence = Evidence::ended;
  if (count(Route::State::peer_ended) > 0) {
    cause = "has ended";
  } else if (count(Route::State::broken) == std::ssize(routes)) {
    for (const Route& route : routes) {
      cause += (cause.empty() ? "has ended or cannot be reached (" : "; ") + route.failure();
    }
    cause += ")";
    const bool refused = std::any_of(routes.begin(), routes.end(),
                                     [](const Route& route) { return route.was_refused(); });
    evidence = refused ? Evidence::refusal : Evidence::silence;
  } else {
    if (count(Route::State::waiting) + count(Route::State::connecting) == 0) {
      unsettled_.erase(peer);
    }
    return;
  }
  lost_(peer, cause, evidence);
  routes_.erase(peer);
  unsettled_.erase(peer);
}

} // namespace farside::transport::watchdog
