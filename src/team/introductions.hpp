#pragma once

#include "team/agreement.hpp"
#include "team/network_start.hpp"
#include "team/roster.hpp"
#include "transport/progress/engine.hpp"

#include <functional>
#include <optional>

namespace farside::sync {

/// Turns the processes of a communicator into peers: checks that their settings agree, finds who
/// shares a node, and starts a network back end if they need one. Nothing connects yet.
class Introductions {
public:
  /// `bad_settings` is reported, agreed, each time. `tick` is for `Engine::start`.
  Introductions(transport::Engine& engine, std::optional<Error> bad_settings,
                std::function<void()> tick)
      : engine_{engine},
        bad_settings_{std::move(bad_settings)}, tick_{std::move(tick)}, network_{engine} {}

  struct Position {
    int rank;
    int world_rank;
    int world_size;
  };
  /// Collective through `allgather`.
  Roster meet(Position position, const Allgather& allgather);

private:
  [[nodiscard]] Card own_card(Position position);
  void compare_settings(const std::vector<Card>& cards, int rank, const Allgather& allgather) const;
  transport::Peer& enrol(const Card& card, const Card& own);

  transport::Engine& engine_;
  std::optional<Error> bad_settings_;
  std::function<void()> tick_;
  NetworkStart network_;
};

} // namespace farside::sync
