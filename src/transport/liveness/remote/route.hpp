#pragma once

// The watching side between hosts: an idle TCP connection to one address of one peer.

#include "transport/liveness/poller.hpp"
#include "transport/liveness/remote/card.hpp"
#include "transport/liveness/remote/greeting.hpp"

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace farside::transport::watchdog {

class Route {
public:
  enum class State : std::uint8_t {
    waiting, ///< for the next tick, to call again
    connecting,
    greeting,   ///< a kernel has answered. A peer that is stopped stays here
    confirmed,  ///< the peer itself has answered
    broken,     ///< for good; another address of the peer may still work
    peer_ended, ///< a confirmed connection was closed
  };

  /// `changed` is called from the poller when the connection is over, and
  /// may destroy the route. A `timeout` of 0 never gives up on silence.
  Route(Poller& poller, const IpAddress& address, const Card& card,
        std::chrono::milliseconds timeout, std::function<void()> changed);

  /// Calls again, or gives up. `elapsed` is the time since the last tick.
  void tick(std::chrono::milliseconds elapsed);

  [[nodiscard]] State state() const noexcept { return state_; }
  /// Why it is broken, as in "10.0.0.2 port 4711: Connection refused".
  [[nodiscard]] const std::string& failure() const noexcept { return failure_; }
  [[nodiscard]] bool was_refused() const noexcept { return was_refused_; }

private:
  void call();
  void on_ready();
  void on_error(int number);
  void give_up(const std::string& why);

  Poller& poller_;
  IpAddress address_;
  std::uint16_t port_;
  std::uint64_t token_;
  std::chrono::milliseconds timeout_;
  std::function<void()> changed_;

  State state_ = State::waiting;
  bool has_called_ = false; ///< false while there is no descriptor: silence then proves nothing
  std::chrono::milliseconds unanswered_{0};
  bool was_refused_ = false; ///< the failure is an answer, and no silence
  int last_error_ = ETIMEDOUT;
  std::string failure_;
  IncomingWord answer_;
  std::optional<Poller::Source> source_;
};

} // namespace farside::transport::watchdog
