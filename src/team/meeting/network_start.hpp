#pragma once

#include "team/agreement.hpp"
#include "team/meeting/card.hpp"
#include "team/meeting/host_ring.hpp"
#include "transport/progress/engine.hpp"

#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace farside::team {

/// Starts the one network back end that all ranks of a team can use, on an interface on which they
/// reach each other.
class NetworkStart {
public:
  explicit NetworkStart(transport::Engine& engine) noexcept : engine_{engine} {}

  /// Collective. `cards` are those of the caller's machine. Returns the caller's contact.
  Bytes start(Rendezvous& rendezvous, std::span<const Card> cards, bool spans_hosts);

private:
  struct Attempt {
    Transport which;
    transport::Job job;
    bool spans_hosts;
    bool demands_card = false; ///< if every host has one
  };

  /// Empty if the back end now serves the team. Otherwise it was passed over, for having only this.
  std::optional<transport::Medium> try_network(Attempt attempt, Rendezvous& rendezvous);
  /// Tries each back end, and keeps the one that makes the most of the card.
  void choose_network(Attempt attempt, Rendezvous& rendezvous);
  void choose_interface(Attempt attempt, HostRing& ring, Agreement& agreement);
  /// Opens the back end again on `interface`, unless the user has named one, another team has the
  /// back end, or it cannot start there.
  bool move_to(Attempt attempt, const std::string& interface);
  /// Closes the back end unless another team has it.
  void let_go() noexcept;

  transport::Engine& engine_;
  std::mutex mutex_;
  int users_ = 0; ///< teams that have the network, or are agreeing on it
};

} // namespace farside::team
