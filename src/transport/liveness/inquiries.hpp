#pragma once

// Decides when a peer on another host is lost to silence. A broken route to its watchdog only
// makes it a suspect, since a firewall can break that. It is lost if it then gives no sign of life,
// by a note or through the back end, for the rest of the timeout.

#include "transport/liveness/note.hpp"
#include "transport/peer.hpp"

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace farside::transport {

/// All but `await` is for the watchdog's thread.
class Inquiries {
public:
  struct Actions {
    std::function<void(Peer&)> ask;  ///< sends a question
    std::function<void(Peer&)> ping; ///< through the back end; repeated while it is wanted
    std::function<void(Peer&)> watch;
    std::function<void(Peer&, const std::string& cause)> lose;
    std::function<std::vector<Peer*>()> remote_peers;
  };

  Inquiries(std::chrono::milliseconds peer_timeout, Actions actions);

  /// Something waits for `peer`, so it is asked for a while.
  void await(Peer& peer) noexcept;
  /// Its watchdog cannot be reached. `refused` tells a closed port from a long silence.
  void suspect(Peer& peer, const std::string& cause, bool refused);
  /// A sign of life.
  void hear(Peer& peer) noexcept;
  void tick();

private:
  struct Inquiry {
    Ticks interest{0}; ///< how much longer it is asked
    Ticks silence{0};  ///< since the first question that is unanswered
    Ticks deafness{0}; ///< how much longer a sign of life may be older than a refusal
    Ticks since_life = Ticks::max() / 2;
    Ticks since_watch = Ticks::max() / 2;
    bool is_asking = false;
    bool is_called = false;   ///< by a roll call alone
    bool is_shielded = false; ///< it has answered while its watchdog could not be reached
    std::optional<std::string> suspicion;
  };

  /// Not by address, so that a simulated run repeats.
  struct ById {
    bool operator()(const Peer* one, const Peer* other) const noexcept {
      return one->id < other->id;
    }
  };

  /// False once the inquiry is over.
  bool pursue(Peer& peer, Inquiry& inquiry);
  void call_roll();

  Actions actions_;
  Ticks patience_;
  bool has_timeout_;
  std::map<Peer*, Inquiry, ById> open_;
  Ticks until_roll_call_{0};
  bool wants_roll_call_ = false;
  int watches_left_ = 0; ///< of those that the last roll call may start

  std::mutex mutex_;
  std::vector<Peer*> awaited_;
};

} // namespace farside::transport
