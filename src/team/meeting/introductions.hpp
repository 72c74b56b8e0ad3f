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

  /// Collective, from within `Rendezvous::run`. A rank exchanges 24 bytes with every other, and
  /// more only with those of its machine and with its acquaintances.
  std::shared_ptr<detail::TeamState> make_team(Rendezvous& rendezvous,
                                               detail::TeamState::KeepAlive keep_alive);

private:
  /// Returns the id that rank 0 takes if it has none yet. The others count up from it.
  std::uint64_t agree_on_settings(Rendezvous& rendezvous, Agreement& agreement) const;
  /// The cards of the caller's machine, whose processes are peers from then on.
  std::vector<Card> meet_machine(Rendezvous& rendezvous, Agreement& agreement,
                                 std::uint64_t first_id);
  [[nodiscard]] Card own_card(const bootstrap::Bootstrap& bootstrap, std::uint64_t first_id);
  void enrol(const Card& card, const Card& own);

  transport::Engine& engine_;
  std::optional<Error> bad_settings_;
  std::function<void()> tick_;
  Sharing sharing_;
  NetworkStart network_;
};

} // namespace farside::team
