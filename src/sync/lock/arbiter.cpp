#include "sync/lock/arbiter.hpp"

#include <algorithm>
#include <numeric>

namespace farside::sync {

Ruling Arbiter::claim_all(int rank) {
  if (withdrawer_ != no_rank) {
    return {.obstacle = withdrawer_};
  }
  holders_.insert(rank);
  ++generation_;
  return go_on_withdrawing(rank);
}

Ruling Arbiter::permits_taken(int rank, std::size_t count) noexcept {
  if (rank != withdrawer_) {
    return {};
  }
  for (count = std::min(count, permit_count()); count != 0; --count) {
    if (permits_.empty()) {
      ++unasked_;
    } else {
      permits_.erase(permits_.begin());
    }
  }
  return go_on_withdrawing(rank);
}

Ruling Arbiter::go_on_withdrawing(int rank) noexcept {
  withdrawer_ = permit_count() == 0 ? no_rank : rank;
  const std::size_t count = std::min(permit_count(), Ruling::most_nodes);
  Ruling ruling{
      .generation = generation_, .granted = 1, .node_count = static_cast<std::uint16_t>(count)};
  auto* const rest =
      std::copy_n(permits_.begin(), std::min(count, permits_.size()), ruling.nodes.begin());
  std::iota(rest, ruling.nodes.begin() + count, unasked_);
  return ruling;
}

void Arbiter::release_all(int rank) noexcept {
  holders_.erase(rank);
  withdrawer_ = withdrawer_ == rank ? no_rank : withdrawer_;
}

Ruling Arbiter::ask_permit(int node) {
  if (!holders_.empty()) {
    return {.obstacle = *holders_.begin()};
  }
  if (node < unasked_ || node >= initial_) {
    permits_.insert(node);
  }
  return {.generation = generation_, .granted = 1};
}

} // namespace farside::sync
