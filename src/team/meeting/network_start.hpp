#pragma once

#include "team/agreement.hpp"
#include "team/meeting/card.hpp"
#include "transport/progress/engine.hpp"

#include <mutex>
#include <string>
#include <vector>

namespace farside::team {

/// Starts the one network back end that all ranks of a team can use, on an interface on which they
/// reach each other.
class NetworkStart {
public:
  explicit NetworkStart(transport::Engine& engine) noexcept : engine_{engine} {}

  /// Collective through `allgather`. Adds the network's addresses to the cards.
  void start(std::vector<Card>& cards, int rank, const Allgather& allgather);

private:
  void try_network(Transport which, std::vector<Card>& cards, int rank, const Allgather& allgather);
  /// Opens the back end again on `interface`, unless the user has named one, another team has the
  /// back end, or it cannot start there.
  bool move_to(Transport which, const std::string& interface);

  transport::Engine& engine_;
  std::mutex mutex_;
  int users_ = 0; ///< teams that have the network, or are agreeing on it
};

} // namespace farside::team
