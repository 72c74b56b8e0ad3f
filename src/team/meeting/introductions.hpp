#pragma once

#include "bootstrap/bootstrap.hpp"
#include "team/agreement.hpp"
#include "team/meeting/network_start.hpp"
#include "team/meeting/sharing.hpp"
#include "team/roster.hpp"
#include "team/team_state.hpp"
#include "transport/progress/engine.hpp"

#include <functional>
#include <optional>

namespace farside::team {

/// Turns the processes of a bootstrap into a team: checks that their settings agree, finds who
/// shares a node, and starts a network back end if they need one.
class Introductions {
public:
  /// `bad_settings` is reported, agreed, each time. `tick` is for `Engine::start`.
  Introductions(transport::Engine& engine, std::optional<Error> bad_settings,
                std::function<void()> tick)
      : engine_{engine}, bad_settings_{std::move(bad_settings)}, tick_{std::move(tick)},
        sharing_{engine}, network_{engine} {}

  /// Collective through `allgather`, which `bootstrap` carries.
  std::shared_ptr<detail::TeamState> make_team(const bootstrap::Bootstrap& bootstrap,
                                               const Allgather& allgather,
                                               detail::TeamState::KeepAlive keep_alive);

private:
  Roster meet(const bootstrap::Bootstrap& bootstrap, const Allgather& allgather);
  [[nodiscard]] Card own_card(const bootstrap::Bootstrap& bootstrap);
  void compare_settings(const std::vector<Card>& cards, int rank, const Allgather& allgather) const;
  transport::Peer& enrol(const Card& card, const Card& own);

  transport::Engine& engine_;
  std::optional<Error> bad_settings_;
  std::function<void()> tick_;
  Sharing sharing_;
  NetworkStart network_;
};

} // namespace farside::team
