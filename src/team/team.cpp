#include "bootstrap/topology.hpp"
#include "team/team_state.hpp"

#include <farside/team.hpp>

#include <algorithm>

namespace farside {

int Team::rank() const noexcept { return state_->roster().rank; }
int Team::size() const noexcept { return state_->roster().size(); }
int Team::node_count() const noexcept { return static_cast<int>(state_->roster().leaders.size()); }

int Team::node_of(int rank) const {
  state_->roster().check(rank);
  return state_->roster().nodes[static_cast<std::size_t>(rank)];
}

void Team::barrier() const { state_->barrier("barrier"); }

Team Team::split(int color, int key) const { return Team{state_->split(color, key)}; }
Team Team::split_by_node() const { return split(node_of(rank())); }
Team Team::split_by_numa() const { return split_by_node().split(bootstrap::numa_node()); }

void Team::allgather_bytes(std::span<const std::byte> mine, std::span<std::byte> all) const {
  sync::Agreement agreement{"allgather", rank()};
  agreement.attempt("checking the arguments", [&] {
    if (all.size() != mine.size() * static_cast<std::size_t>(size())) {
      fail(ErrorCode::invalid_argument, "the result has ", all.size(), " bytes, not ", size(),
           " times ", mine.size());
    }
  });
  const std::vector<Bytes> records = agreement.conclude(state_->among_all("allgather"), mine);
  const auto odd = std::find_if(records.begin(), records.end(), [&](const Bytes& record) {
    return record.size() != records.front().size();
  });
  if (odd != records.end()) {
    const auto culprit = static_cast<int>(odd - records.begin());
    throw Error{ErrorCode::invalid_argument,
                text("allgather failed: rank ", culprit, " gave ", odd->size(),
                     " bytes, and rank 0 gave ", records.front().size()),
                culprit};
  }
  auto out = all.begin();
  for (const Bytes& record : records) {
    out = std::copy(record.begin(), record.end(), out);
  }
}

void Team::agree(std::string_view step, const std::function<void()>& work) const {
  sync::Agreement agreement{"a collective step", rank()};
  agreement.attempt(step, work);
  agreement.conclude(state_->among_all("agree"));
}

} // namespace farside
