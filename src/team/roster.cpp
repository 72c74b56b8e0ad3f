#include "team/roster.hpp"

#include <algorithm>
#include <numeric>

namespace farside::team {

Roster::Roster(transport::Peers& peers, Members members)
    : rank{members.rank}, group{members.group}, size_{static_cast<int>(members.ids.size())},
      ids_{std::make_shared<const Column>(members.ids)}, peers_{peers} {
  std::vector<int> numbers(std::ranges::max(members.nodes) + 1, -1);
  std::vector<std::uint64_t> leaders;
  const std::uint64_t own = members.nodes[static_cast<std::size_t>(rank)];
  for (int each = 0; std::uint64_t & its_node : members.nodes) {
    int& number = numbers[its_node];
    if (number < 0) {
      number = static_cast<int>(leaders.size());
      leaders.push_back(static_cast<std::uint64_t>(each));
    }
    if (its_node == own) {
      node_index = each == rank ? node_ranks.size() : node_index;
      node_ranks.push_back(each);
    }
    its_node = static_cast<std::uint64_t>(number);
    ++each;
  }
  node = numbers[own];
  is_in_blocks_ = std::ranges::is_sorted(members.nodes);
  nodes_ = Column{members.nodes};
  leaders_ = Column{leaders};

  if (count() <= members.most_for_small || !spans_nodes()) {
    everyone_.reserve(count());
    for (const std::uint64_t id : members.ids) {
      everyone_.push_back(&peers.of(id));
    }
  }
  for (const int each : node_ranks) {
    neighbors.push_back(&*peer(each).neighbor);
  }
}

std::vector<int> Roster::acquaintances() const {
  std::vector<int> ranks;
  if (is_large()) {
    std::ranges::set_union(transport::links_of(rank, size()), node_ranks,
                           std::back_inserter(ranks));
  } else {
    ranks.resize(count());
    std::iota(ranks.begin(), ranks.end(), 0);
  }
  return ranks;
}

transport::Peer& Roster::find_or_add(int some) const {
  transport::Peer* found = known_.find(some);
  if (found == nullptr) [[unlikely]] {
    found = &peers_.of(id_of(some));
    persist([&] { known_.add(some, *found); });
  }
  return *found;
}

bool Roster::is_lost_in_large(int some) const noexcept {
  const transport::Peer* const found = known_.find(some);
  return found != nullptr ? found->is_lost() : peers_.is_lost(id_of(some));
}

Error Roster::loss_of(int lost, const std::string& what) const {
  const bool known = has(lost) && is_lost(lost);
  return blame(lost, ErrorCode::peer_failed, what, ": rank ", lost, " ",
               known ? peer(lost).cause().c_str() : "has ended or is cut off");
}

} // namespace farside::team
