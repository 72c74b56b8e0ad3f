#pragma once

// The watched side between hosts. It only holds connections open: the kernel answers the
// keepalive probes, also while this process is stopped, and closes them when it ends.

#include "transport/liveness/poller.hpp"
#include "transport/liveness/remote/card.hpp"
#include "transport/liveness/remote/greeting.hpp"

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace farside::transport::watchdog {

struct ListeningSocket {
  /// On `interface`, or on all if that is empty or has no IP address.
  static ListeningSocket open(const std::string& interface);

  OwnDescriptor socket;
  OwnDescriptor note_socket; ///< for the Intercom
  Card card;
  Site site;
};

class Listener {
public:
  /// Takes the socket.
  Listener(Poller& poller, ListeningSocket& listening);

  /// Tries again after descriptors ran out.
  void tick() noexcept;

private:
  struct Visitor {
    Visitor(Poller& poller, OwnDescriptor socket, std::function<void()> ready);

    Poller::Source source;
    IncomingWord token;
  };

  void accept();
  void hear(std::uint64_t number);
  void dismiss(std::uint64_t number) noexcept;

  Poller& poller_;
  std::uint64_t token_;
  std::map<std::uint64_t, Visitor> visitors_; ///< numbered by arrival
  std::set<std::uint64_t> strangers_;         ///< those that have yet to show the token
  std::uint64_t arrivals_ = 0;
  bool paused_ = false;
  Poller::Source source_; ///< closed first, so that a watcher who calls again is refused
};

} // namespace farside::transport::watchdog
