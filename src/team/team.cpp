#include "bootstrap/topology.hpp"
#include "team/team_state.hpp"

#include <farside/team.hpp>

#include <algorithm>
#include <array>

namespace farside {
namespace {

void allgather_on(const detail::TeamState& team, ByteSpan mine, std::span<std::byte> all) {
  const team::Roster& roster = team.roster();
  team::Agreement agreement{"allgather", roster.rank};
  agreement.attempt("checking the arguments", [&] {
    if (all.size() != mine.size() * roster.peers.size()) {
      fail(ErrorCode::invalid_argument, "the result has ", all.size(), " bytes, not ",
           roster.size(), " times ", mine.size());
    }
  });
  const std::vector<Bytes> records = agreement.conclude(team.among_all("allgather"), mine);
  const auto odd = std::find_if(records.begin(), records.end(), [&](const Bytes& record) {
    return record.size() != records.front().size();
  });
  if (odd != records.end()) {
    const auto culprit = static_cast<int>(odd - records.begin());
    throw blame(culprit, ErrorCode::invalid_argument, "allgather failed: rank ", culprit, " gave ",
                odd->size(), " bytes, and rank 0 gave ", records.front().size());
  }
  auto out = all.begin();
  for (const Bytes& record : records) {
    out = std::copy(record.begin(), record.end(), out);
  }
}

} // namespace

int Team::rank() const noexcept { return state_->roster().rank; }
int Team::size() const noexcept { return state_->roster().size(); }
int Team::node_count() const noexcept { return static_cast<int>(state_->roster().leaders.size()); }

int Team::node_of(int rank) const {
  state_->roster().check(rank);
  return state_->roster().nodes[static_cast<std::size_t>(rank)];
}

void Team::barrier() const { state_->barrier("barrier"); }

Team Team::split(int color, int key) const {
  return team::or_resign(state_->engine(), [&] { return Team{state_->split(color, key)}; });
}

Team Team::split_by_node() const { return split(node_of(rank())); }

Team Team::split_by_numa() const {
  std::array domain{node_of(rank()), 0};
  agree("finding its NUMA node", [&] { domain[1] = bootstrap::numa_node(); });
  const auto domains = allgather(domain);
  return split(
      static_cast<int>(std::find(domains.begin(), domains.end(), domain) - domains.begin()));
}

void Team::allgather_bytes(std::span<const std::byte> mine, std::span<std::byte> all) const {
  team::or_resign(state_->engine(), [&] { allgather_on(*state_, mine, all); });
}

void Team::agree(std::string_view step, const std::function<void()>& work) const {
  team::Agreement agreement{"a collective step", rank()};
  agreement.attempt(step, work);
  team::or_resign(state_->engine(), [&] { agreement.conclude(state_->among_all("agree")); });
}

} // namespace farside
