#pragma once

#include "transport/peer.hpp"

#include <farside/error.hpp>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace farside::team {

/// Who is in a team, and on which node. Nodes count in the order of their lowest ranks.
struct Roster {
  /// Members with equal `node_ids` share a node, which needs them to be on one host.
  Roster(std::vector<transport::Peer*> members, int own_rank,
         std::span<const std::uint64_t> node_ids);

  [[nodiscard]] int size() const noexcept { return static_cast<int>(peers.size()); }
  [[nodiscard]] bool has(int some) const noexcept { return some >= 0 && some < size(); }
  [[nodiscard]] bool spans_nodes() const noexcept { return leaders.size() > 1; }
  [[nodiscard]] bool leads() const noexcept { return node_index == 0; }
  [[nodiscard]] transport::Peer& peer(int some) const noexcept {
    return *peers[static_cast<std::size_t>(some)];
  }
  /// Throws `invalid_argument` unless the team has that rank.
  void check(int some) const {
    if (!has(some)) [[unlikely]] {
      fail(ErrorCode::invalid_argument, "there is no rank ", some, " in a team of ", size());
    }
  }
  /// The error for something that depended on a rank that is lost, which perhaps only others know.
  [[nodiscard]] Error loss_of(int lost, const std::string& what) const;

  std::vector<transport::Peer*> peers;
  int rank;
  std::vector<int> nodes;      ///< by rank
  std::vector<int> leaders;    ///< by node: its lowest rank
  std::vector<int> node_ranks; ///< of the caller's node, ascending
  std::size_t node_index = 0;  ///< the caller's place among them
  std::vector<const Neighbor*> neighbors;
};

} // namespace farside::team
