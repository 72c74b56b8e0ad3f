#pragma once

#include "team/agreement.hpp"
#include "team/meeting/card.hpp"
#include "transport/progress/engine.hpp"

#include <atomic>
#include <vector>

namespace farside::team {

/// Finds the ranks of one host that cannot open each other's shared memory, as in some containers.
class Sharing {
public:
  explicit Sharing(transport::Engine& engine) noexcept : engine_{engine} {}

  /// Collective through `allgather`. Gives such ranks different hosts and nodes in `cards`.
  void check(std::vector<Card>& cards, int rank, const Allgather& allgather);

private:
  [[nodiscard]] Bytes list_refusals(const std::vector<Card>& cards, int rank) const;

  transport::Engine& engine_;
  std::atomic_flag warned_;
};

} // namespace farside::team
