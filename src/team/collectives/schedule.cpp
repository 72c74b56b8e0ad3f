#include "team/collectives/schedule.hpp"

namespace farside::team {
namespace {

using News = Hop::News;

template <class RankOf>
void add_doubling(std::vector<Hop>& hops, std::size_t members, std::size_t own, RankOf rank_of) {
  const Fold fold{members};
  if (fold.is_paired(own) && own % 2 == 1) {
    hops.push_back({rank_of(own - 1), rank_of(own - 1), News::of_all});
    return;
  }
  if (fold.is_paired(own)) {
    hops.push_back({.from = rank_of(own + 1)});
  }
  const std::size_t corner = fold.corner_of(own);
  for (std::size_t bit = 1; bit < fold.corners; bit *= 2) {
    const int partner = rank_of(fold.member_at(corner ^ bit));
    hops.push_back(
        {partner, partner, (corner & bit) != 0 ? News::of_earlier_ranks : News::of_later_ranks});
  }
  if (fold.is_paired(own)) {
    hops.push_back({.to = rank_of(own + 1)});
  }
}

} // namespace

std::vector<Hop> schedule_for(const Roster& roster) {
  std::vector<Hop> hops;
  const std::vector<int>& near = roster.node_ranks;
  const std::size_t own = roster.node_index;
  if (!roster.spans_nodes()) {
    add_doubling(hops, near.size(), own, [&](std::size_t member) { return near[member]; });
    return hops;
  }
  std::size_t bit = 1;
  for (; bit < near.size() && (own & bit) == 0; bit *= 2) {
    if (own + bit < near.size()) {
      hops.push_back({.from = near[own + bit]});
    }
  }
  const std::size_t children = hops.size();
  if (roster.leads()) {
    add_doubling(hops, static_cast<std::size_t>(roster.node_count()),
                 static_cast<std::size_t>(roster.node),
                 [&](std::size_t node) { return roster.leader_of(static_cast<int>(node)); });
  } else {
    hops.push_back({near[own - bit], near[own - bit], News::of_all});
  }
  for (std::size_t child = children; child != 0; --child) {
    hops.push_back({.to = hops[child - 1].from});
  }
  return hops;
}

} // namespace farside::team
