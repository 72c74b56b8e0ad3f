#pragma once

#include <farside/team.hpp>

#include <array>
#include <vector>

namespace farside::detail {

/// Which rank of the job each rank of a team is. It takes no room if they are evenly spaced.
class JobRanks {
public:
  JobRanks() = default;
  /// Collective.
  JobRanks(const Team& team, int own) {
    std::array first_two{team.rank() == 0 ? own : -1, team.rank() == 1 ? own : -1};
    team.allreduce(max, first_two, first_two);
    first_ = first_two[0];
    step_ = first_two[1] - first_two[0];
    if (team.allreduce(logical_or, first_ + step_ * team.rank() != own)) {
      listed_ = team.allgather(own);
    }
  }

  [[nodiscard]] std::uint64_t of(int rank) const noexcept {
    return static_cast<std::uint64_t>(listed_.empty() ? first_ + step_ * rank
                                                      : listed_[static_cast<std::size_t>(rank)]);
  }

private:
  std::int64_t first_ = 0;
  std::int64_t step_ = 1;
  std::vector<int> listed_;
};

} // namespace farside::detail
