#pragma once

#include "team/agreement.hpp"
#include "team/card.hpp"
#include "transport/progress/engine.hpp"

#include <mutex>
#include <vector>

namespace farside::sync {

/// Starts the one network back end that all ranks of a team can use.
class NetworkStart {
public:
  explicit NetworkStart(transport::Engine& engine) noexcept : engine_{engine} {}

  /// Collective through `allgather`. Adds the network's addresses to the cards.
  void start(std::vector<Card>& cards, int rank, const Allgather& allgather);

private:
  void try_network(Transport which, std::vector<Card>& cards, int rank, const Allgather& allgather);

  transport::Engine& engine_;
  std::mutex mutex_;
  int users_ = 0; ///< teams that have the network, or are agreeing on it
};

} // namespace farside::sync
