#pragma once

// Datagrams between the watchdogs of different hosts. They pass beside the back end, so they can
// tell that it has failed, and neither side needs a new descriptor for them. Any may be lost.

#include "transport/liveness/note.hpp"
#include "transport/liveness/poller.hpp"
#include "transport/liveness/remote/card.hpp"

#include <cstdint>
#include <functional>
#include <optional>

namespace farside::transport::watchdog {

class Intercom {
public:
  /// Returns the reply, if there is one.
  using Hear = std::function<std::optional<Note>(const Note&)>;

  /// `socket` and `token` are those of this process's card.
  Intercom(Poller& poller, OwnDescriptor socket, std::uint64_t token, Site here, Hear hear);

  /// To every address that may lead to the owner of `card`.
  void send(const Card& card, const Note& note) const;

private:
  void receive() const;

  std::uint64_t token_;
  Site here_;
  Hear hear_;
  Poller::Source source_;
};

} // namespace farside::transport::watchdog
