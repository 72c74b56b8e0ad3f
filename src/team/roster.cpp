#include "team/roster.hpp"

#include <unordered_map>

namespace farside::sync {

Roster::Roster(std::vector<transport::Peer*> members, int own_rank, bool as_one_node)
    : peers{std::move(members)}, rank{own_rank} {
  std::unordered_map<std::uint64_t, int> numbers;
  for (int each = 0; each < size(); ++each) {
    const transport::Peer& member = peer(each);
    const auto [place, is_new] =
        numbers.try_emplace(as_one_node ? 0 : member.node, static_cast<int>(leaders.size()));
    if (is_new) {
      leaders.push_back(each);
    }
    nodes.push_back(place->second);
    if (member.same_node || as_one_node) {
      node_index = each == rank ? node_ranks.size() : node_index;
      node_ranks.push_back(each);
      neighbors.push_back(&*member.neighbor);
    }
  }
}

Error Roster::loss_of(int lost, const std::string& what) const {
  const bool known = has(lost) && peer(lost).is_lost();
  return {ErrorCode::peer_failed,
          text(what, ": rank ", lost, " ", known ? peer(lost).cause() : "has ended or is cut off"),
          lost};
}

} // namespace farside::sync
