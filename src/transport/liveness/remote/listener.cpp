#include "transport/liveness/remote/listener.hpp"

#include "core/os/random.hpp"
#include "core/text.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <limits>
#include <utility>

namespace farside::transport::watchdog {
namespace {

/// A real watcher that is pushed out by more than these calls again.
constexpr std::size_t most_strangers = 16;

OwnDescriptor bound_socket(const IpAddress& bound, int type) {
  OwnDescriptor socket =
      adopt(::socket(bound.family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "a socket");
  if (const int off = 0; bound.family == AF_INET6) {
    ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  }
  // While this process is stopped its watchers wait in the backlog, so ask for the longest.
  const SocketAddress address{bound, 0};
  if (::bind(socket.get(), address.get(), address.size()) != 0 ||
      (type == SOCK_STREAM && ::listen(socket.get(), std::numeric_limits<int>::max()) != 0)) {
    const int number = errno;
    fail(ErrorCode::system, "cannot listen on ", bound.to_string(),
         " for the ranks that watch this one: ", errno_text(number));
  }
  return socket;
}

} // namespace

ListeningSocket ListeningSocket::open(const std::string& interface) {
  Site site = Site::here();
  Card card{site.network_stack, random_word(), 0, 0, {}};
  if (!interface.empty()) {
    card.addresses = own_addresses(interface);
  }
  IpAddress bound;
  if (card.addresses.empty()) {
    card.addresses = site.addresses;
    if (std::any_of(card.addresses.begin(), card.addresses.end(),
                    [](const IpAddress& address) { return address.family == AF_INET6; })) {
      bound.family = AF_INET6;
    }
  } else {
    card.addresses.resize(1);
    bound = card.addresses.front();
  }

  OwnDescriptor socket = bound_socket(bound, SOCK_STREAM);
  OwnDescriptor note_socket = bound_socket(bound, SOCK_DGRAM);
  card.port = SocketAddress{socket.get()}.port();
  card.note_port = SocketAddress{note_socket.get()}.port();
  return {std::move(socket), std::move(note_socket), std::move(card), std::move(site)};
}

Listener::Visitor::Visitor(Poller& poller, OwnDescriptor socket, std::function<void()> ready)
    : source{poller, std::move(socket), EPOLLIN, std::move(ready)} {}

Listener::Listener(Poller& poller, ListeningSocket& listening)
    : poller_{poller}, token_{listening.card.token}, source_{poller, std::move(listening.socket),
                                                             EPOLLIN, [this] { accept(); }} {}

void Listener::tick() noexcept {
  if (std::exchange(paused_, false)) {
    source_.wait_for(EPOLLIN);
  }
}

void Listener::accept() {
  Descriptor socket{::accept4(source_.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  if (!socket) {
    // The caller stays in the backlog, which serves it as well, but would wake us for ever.
    paused_ = true;
    source_.wait_for(0);
    return;
  }
  const std::uint64_t number = arrivals_++;
  visitors_.try_emplace(number, poller_, OwnDescriptor{std::move(socket)},
                        [this, number] { hear(number); });
  strangers_.insert(number);
  hear(number);
  if (strangers_.size() > most_strangers) {
    dismiss(*strangers_.begin());
  }
}

void Listener::hear(std::uint64_t number) {
  Visitor& visitor = visitors_.at(number);
  if (visitor.token.receive(visitor.source.fd()) != 0) {
    dismiss(number);
  } else if (visitor.token.complete() && strangers_.erase(number) == 1) {
    const bool known = visitor.token.value() == token_;
    send_word(visitor.source.fd(), known ? welcome(token_) : rejection);
    if (!known) {
      dismiss(number);
    }
  }
}

void Listener::dismiss(std::uint64_t number) noexcept {
  strangers_.erase(number);
  visitors_.erase(number);
}

} // namespace farside::transport::watchdog
