#pragma once

#include "sync/agreement.hpp"
#include "sync/roster.hpp"
#include "transport/engine.hpp"

#include <functional>
#include <mutex>
#include <optional>

namespace farside::sync {

/// Turns the processes of a communicator into peers: checks that their settings agree, finds who
/// shares a node, and starts a network back end if they need one. Nothing connects yet.
class Introductions {
public:
  /// `bad_settings` is reported, agreed, each time. `tick` is for `Engine::start`.
  Introductions(transport::Engine& engine, std::optional<Error> bad_settings,
                std::function<void()> tick)
      : engine_{engine}, bad_settings_{std::move(bad_settings)}, tick_{std::move(tick)} {}

  struct Position {
    int rank;
    int world_rank;
    int world_size;
  };
  /// Collective through `allgather`.
  Roster meet(Position position, const Allgather& allgather);

private:
  struct Card;
  [[nodiscard]] Card own_card(Position position);
  void compare_settings(const std::vector<Card>& cards, int rank, const Allgather& allgather) const;
  /// Adds the network's addresses to the cards.
  void start_network(std::vector<Card>& cards, int rank, const Allgather& allgather);
  void try_network(Transport which, std::vector<Card>& cards, int rank, const Allgather& allgather);
  transport::Peer& enrol(const Card& card, const Card& own);

  transport::Engine& engine_;
  std::optional<Error> bad_settings_;
  std::function<void()> tick_;
  std::mutex network_mutex_;
  int network_users_ = 0; ///< teams that have the network, or are agreeing on it
};

} // namespace farside::sync
