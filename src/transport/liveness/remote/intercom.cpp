#include "transport/liveness/remote/intercom.hpp"

#include <sys/epoll.h>

#include <utility>

namespace farside::transport::watchdog {
namespace {

struct Datagram {
  std::uint64_t token; ///< of the receiver's card
  std::uint64_t reply_token;
  Note note;
};

} // namespace

Intercom::Intercom(Poller& poller, OwnDescriptor socket, std::uint64_t token, Site here, Hear hear)
    : token_{token}, here_{std::move(here)}, hear_{std::move(hear)}, source_{
                                                                         poller, std::move(socket),
                                                                         EPOLLIN,
                                                                         [this] { receive(); }} {}

void Intercom::send(const Card& card, const Note& note) const {
  const Datagram out{card.token, token_, note};
  for (const IpAddress& address : routes_to(card, here_)) {
    const SocketAddress to{address, card.note_port};
    (void)::sendto(source_.fd(), &out, sizeof out, 0, to.get(), to.size());
  }
}

void Intercom::receive() const {
  Datagram in{};
  sockaddr_in6 from{};
  socklen_t size = sizeof from;
  auto* const sender = reinterpret_cast<sockaddr*>(&from);
  if (::recvfrom(source_.fd(), &in, sizeof in, MSG_TRUNC, sender, &size) != sizeof in ||
      in.token != token_ || !hear_) {
    return;
  }
  if (const std::optional<Note> reply = hear_(in.note)) {
    const Datagram out{in.reply_token, token_, *reply};
    (void)::sendto(source_.fd(), &out, sizeof out, 0, sender, size);
  }
}

} // namespace farside::transport::watchdog
