#pragma once

// What the watchdog learns from the kernel: that a pipe or a connection has closed, or that a host
// has fallen silent. What the library makes of that is its own code.

#include "scheduler.hpp"

#include "transport/liveness/watcher.hpp"

#include <deque>
#include <map>
#include <set>

namespace farside::simulation {

class Lookout {
public:
  /// One datagram is lost in `note_losses`, or with 0 none.
  Lookout(Scheduler& scheduler, int ranks, Time latency, int note_losses)
      : scheduler_{scheduler},
        posts_(static_cast<std::size_t>(ranks)), latency_{latency}, note_losses_{note_losses} {}

  /// For the rank whose fiber calls.
  std::unique_ptr<transport::Watcher> start(std::chrono::milliseconds timeout,
                                            transport::Watcher::Callbacks callbacks);
  /// The process has ended, and with `is_silent` its host too.
  void end(int rank, bool is_silent);
  /// The most that it has had at once, to and from other hosts.
  [[nodiscard]] std::size_t connections(int rank) const { return post_of(rank).most_connections; }

private:
  class Watcher;
  struct Watch {
    int rank;
    std::uint64_t peer; ///< its name for the one that it watches
    bool is_remote;
  };
  struct Post {
    Watcher* watcher = nullptr;
    bool has_ended = false;
    bool is_silent = false;
    std::vector<Watch> watched_by;
    std::size_t connections = 0;
    std::size_t most_connections = 0;
  };

  Post& post_of(int rank) { return posts_.at(static_cast<std::size_t>(rank)); }
  [[nodiscard]] const Post& post_of(int rank) const {
    return posts_.at(static_cast<std::size_t>(rank));
  }
  /// Runs `errand` on that rank's watcher, if it still has one by then.
  void leave(int rank, Time delay, std::function<void(Watcher&)> errand);
  void begin(int target, const Watch& watch);
  void report(const Post& ended, const Watch& watch, bool was_connected);

  Scheduler& scheduler_;
  std::vector<Post> posts_;
  Time latency_;
  int note_losses_;
  Time timeout_{};
};

} // namespace farside::simulation
