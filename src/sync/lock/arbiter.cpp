#include "sync/lock/arbiter.hpp"

#include <algorithm>

namespace farside::sync {

Arbiter::Arbiter(int permits) {
  for (int node = 0; node < permits; ++node) {
    permits_.insert(permits_.end(), node);
  }
}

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
  count = std::min(count, permits_.size());
  permits_.erase(permits_.begin(), std::next(permits_.begin(), static_cast<std::ptrdiff_t>(count)));
  return go_on_withdrawing(rank);
}

Ruling Arbiter::go_on_withdrawing(int rank) noexcept {
  withdrawer_ = permits_.empty() ? no_rank : rank;
  const std::size_t count = std::min(permits_.size(), Ruling::most_nodes);
  Ruling ruling{
      .generation = generation_, .granted = 1, .node_count = static_cast<std::uint16_t>(count)};
  std::copy_n(permits_.begin(), count, ruling.nodes.begin());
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
  permits_.insert(node);
  return {.generation = generation_, .granted = 1};
}

} // namespace farside::sync
