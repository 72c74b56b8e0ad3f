#pragma once

// The simulator's back end, for the network and within a node alike. It takes every liberty that
// transport/backend.hpp allows.

#include "scheduler.hpp"

#include "transport/backend.hpp"
#include "transport/peer.hpp"

#include <deque>
#include <map>
#include <set>

namespace farside::simulation {

class Fabric {
public:
  /// What becomes of a post to a rank that has ended.
  enum class Void : std::uint8_t { swallows, fails, refuses };

  struct Nature {
    Offload offload = Offload::none;
    std::size_t max_message = std::size_t{16} << 10;
    std::size_t native_threshold = std::size_t{64} << 10;
    Time latency{2000};
    Time latency_in_node{2000};
    /// The most that a message is later than that, so that they overtake each other.
    Time jitter{};
    Time to_connect{};
    double bytes_per_nanosecond = 0; ///< that leave a channel; 0 for any number
    Time to_receive{};               ///< a message, for the core that polls
    std::size_t most_in_flight = 128;
    int refusals = 0; ///< one post in so many, or with 0 none
    Void to_the_dead = Void::fails;
    /// Whoever spins in a node looks again as soon as anything reaches that node. It makes times
    /// exact, and runs slow.
    bool rouses_nodes = false;
  };

  /// What one rank has sent, pings and the like included.
  struct Traffic {
    std::int64_t messages = 0;
    std::int64_t bytes = 0;
    std::int64_t buffer_bytes = 0; ///< that it holds for messages
    std::set<int> connected;       ///< over the network, by either's doing
  };

  Fabric(Scheduler& scheduler, std::vector<int> nodes, Nature nature);

  /// For the rank whose fiber calls.
  std::unique_ptr<transport::Backend> open(transport::Via via);
  [[nodiscard]] const Traffic& traffic(int rank) const { return traffic_.at(index(rank)); }

  /// The network loses its next post but that many, as when a connection is reset, and says so or
  /// does not. It then calls `done`.
  void reset_after(std::uint64_t posts, bool is_silent, std::function<void()> done);
  /// Breaks the interface's promises, to show that the checks notice: it spoils that many writes.
  void spoil_writes(int count) noexcept { spoilt_writes_ = count; }

private:
  class Card;
  class Channel;
  class Memory;

  using Job = std::function<void(transport::Receiver&)>;
  /// A channel as the fabric sees it, which outlasts it.
  struct Socket {
    int rank;
    int bell;
    std::deque<Job> inbox = {};
    bool is_closed = false;
    std::size_t in_flight = 0;
    Time busy_until{};
  };
  struct Reset {
    bool is_silent;
    std::function<void()> done;
  };

  static std::size_t index(int number) noexcept { return static_cast<std::size_t>(number); }
  [[nodiscard]] bool is_gone(const Socket& socket) const noexcept {
    return socket.is_closed || scheduler_.is_dead(socket.rank);
  }
  /// Leaves it for the socket's next poll.
  void deliver(Socket& to, Job job);
  [[nodiscard]] Time travel_time(transport::Via via);

  Scheduler& scheduler_;
  std::vector<int> nodes_;
  std::map<int, std::vector<int>> members_;
  std::map<int, Time> roused_; ///< by node
  Nature nature_;
  std::deque<Socket> sockets_;
  std::map<std::uint64_t, std::span<std::byte>> registered_;
  std::vector<Traffic> traffic_;
  std::uint64_t network_posts_ = 0;
  std::map<std::uint64_t, Reset> resets_; ///< by the post
  int spoilt_writes_ = 0;
};

} // namespace farside::simulation
