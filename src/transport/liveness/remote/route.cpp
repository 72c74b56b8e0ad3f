#include "transport/liveness/remote/route.hpp"

#include "core/text.hpp"

#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <algorithm>
#include <limits>
#include <utility>

namespace farside::transport::watchdog {
namespace {

using namespace std::chrono_literals;

/// The kernel probes in whole seconds, and gives up only when a second probe is due.
constexpr std::chrono::milliseconds shortest_timeout = 2s;

void set_option(int socket, int level, int name, std::int64_t wide) noexcept {
  const int value = static_cast<int>(std::min<std::int64_t>(wide, std::numeric_limits<int>::max()));
  ::setsockopt(socket, level, name, &value, sizeof value);
}

void keep_alive(int socket, std::chrono::milliseconds timeout) noexcept {
  const auto interval =
      std::clamp(std::chrono::floor<std::chrono::seconds>(timeout / 10), 1s, 600s);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, interval.count());
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, interval.count());
  // The limit is looked at only when a probe is due, and that timer may be an eighth late.
  const auto late = std::chrono::milliseconds{interval} * 9 / 8;
  set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, (timeout - late).count());
}

} // namespace

Route::Route(Poller& poller, const IpAddress& address, const Card& card,
             std::chrono::milliseconds timeout, std::function<void()> changed)
    : poller_{poller}, address_{address}, port_{card.port}, token_{card.token},
      timeout_{timeout > 0ms ? std::max(timeout, shortest_timeout) : 0ms}, changed_{
                                                                               std::move(changed)} {
  call();
}

void Route::tick(std::chrono::milliseconds elapsed) {
  if (state_ != State::waiting && state_ != State::connecting) {
    return;
  }
  if (has_called_) {
    unanswered_ += elapsed;
  }
  if (timeout_ > 0ms && unanswered_ >= timeout_) {
    give_up(errno_text(last_error_));
  } else if (state_ == State::waiting) {
    call();
  }
}

void Route::call() {
  try {
    const int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
    source_.emplace(poller_, adopt(::socket(address_.family, type, 0), "a socket"), EPOLLOUT,
                    [this] { on_ready(); });
  } catch (const Error&) {
    has_called_ = false;
    return;
  }
  has_called_ = true;
  if (timeout_ > 0ms) {
    keep_alive(source_->fd(), timeout_);
  }
  state_ = State::connecting;
  answer_ = {};
  const SocketAddress peer{address_, port_};
  if (::connect(source_->fd(), peer.get(), peer.size()) != 0 && errno != EINPROGRESS) {
    on_error(errno);
  }
}

void Route::on_ready() {
  if (const int number = answer_.receive(source_->fd()); number != 0) {
    on_error(number);
  } else if (state_ == State::connecting) {
    send_word(source_->fd(), token_);
    source_->wait_for(EPOLLIN);
    state_ = State::greeting;
  } else if (answer_.complete() && answer_.value() == welcome(token_)) {
    state_ = State::confirmed;
    unanswered_ = {};
  } else if (answer_.complete()) {
    was_refused_ = true;
    give_up("another program answers");
  }
  if (!source_) {
    std::function{changed_}(); // a copy, which outlives this route
  }
}

void Route::on_error(int number) {
  source_.reset();
  last_error_ = number;
  // A process that ends closes the connection. A reset may as well be the work of a firewall.
  const bool closed =
      number == ESHUTDOWN || number == ECONNRESET || number == ECONNABORTED || number == EPIPE;
  was_refused_ = number == ECONNREFUSED;
  if (number == ESHUTDOWN && state_ == State::confirmed) {
    state_ = State::peer_ended;
  } else if (was_refused_ || (!closed && state_ != State::connecting && timeout_ > 0ms)) {
    give_up(errno_text(number));
  } else {
    // Perhaps there is no route yet, or the listener took us for a stranger. If it has just ended,
    // the next call is refused.
    state_ = State::waiting;
  }
}

void Route::give_up(const std::string& why) {
  source_.reset();
  state_ = State::broken;
  failure_ = text(address_.to_string(), " port ", port_, ": ", why);
}

} // namespace farside::transport::watchdog
