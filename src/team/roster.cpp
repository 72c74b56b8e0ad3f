#include "team/roster.hpp"

#include <unordered_map>

namespace farside::team {

Roster::Roster(std::vector<transport::Peer*> members, int own_rank,
               std::span<const std::uint64_t> node_ids)
    : peers{std::move(members)}, rank{own_rank} {
  std::unordered_map<std::uint64_t, int> numbers;
  for (int each = 0; each < size(); ++each) {
    const std::uint64_t node = node_ids[static_cast<std::size_t>(each)];
    const auto [place, is_new] = numbers.try_emplace(node, static_cast<int>(leaders.size()));
    if (is_new) {
      leaders.push_back(each);
    }
    nodes.push_back(place->second);
    if (node == node_ids[static_cast<std::size_t>(rank)]) {
      node_index = each == rank ? node_ranks.size() : node_index;
      node_ranks.push_back(each);
      neighbors.push_back(&*peer(each).neighbor);
    }
  }
}

Error Roster::loss_of(int lost, const std::string& what) const {
  const bool known = has(lost) && peer(lost).is_lost();
  return blame(lost, ErrorCode::peer_failed, what, ": rank ", lost, " ",
               known ? peer(lost).cause().c_str() : "has ended or is cut off");
}

} // namespace farside::team
