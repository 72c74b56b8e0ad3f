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

  /// Collective through `allgather`, which spans the ranks of `cards`. Gives such ranks different
  /// hosts and nodes there. Returns this rank's complaint, if it has one.
  Bytes check(std::vector<Card>& cards, int rank, Agreement& agreement, const Allgather& allgather);
  /// The job's `first` complaint is printed by its rank, and no later one.
  void warn_of(ByteSpan first, ByteSpan own);

private:
  [[nodiscard]] Bytes list_refusals(const std::vector<Card>& cards, const Card& own,
                                    std::string& complaint) const;

  transport::Engine& engine_;
  std::atomic_flag warned_;
};

} // namespace farside::team
