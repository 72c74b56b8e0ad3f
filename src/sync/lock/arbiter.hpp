#pragma once

#include "sync/lock/permit.hpp"

#include <farside/error.hpp>

#include <array>
#include <cstddef>
#include <set>
#include <span>

namespace farside::sync {

/// The arbiter's answer to a rank that asks for a permit, or for all locks.
struct Ruling {
  static constexpr std::size_t most_nodes = 12;

  Generation generation = 0;
  /// A rank whose lock-all stands in the way, if that is why it was refused.
  int obstacle = no_rank;
  std::uint16_t granted = 0;
  /// For a lock-all: the next nodes whose permits it has to withdraw.
  std::uint16_t node_count = 0;
  std::array<int, most_nodes> nodes{};

  [[nodiscard]] std::span<const int> permits() const noexcept {
    return std::span{nodes}.first(std::min<std::size_t>(node_count, most_nodes));
  }
};

/// What a rank tells a writer that has lost the arbiter.
enum class Standing : std::uint8_t { clear, holds_all, reaches_arbiter };

/// At rank 0 of a window that spans nodes: who holds all locks at once, and which nodes may have a
/// permit. One lock-all at a time withdraws permits, so that each node is asked once however many
/// ranks want all locks. No call waits, and each that throws has changed nothing.
class Arbiter {
public:
  /// The first `permits` nodes have one to begin with.
  explicit Arbiter(int permits) noexcept : initial_{permits} {}

  Ruling claim_all(int rank);
  /// The first `count` nodes of `rank`'s last ruling have no permit any more.
  Ruling permits_taken(int rank, std::size_t count) noexcept;
  void release_all(int rank) noexcept;
  Ruling ask_permit(int node);

private:
  [[nodiscard]] std::size_t permit_count() const noexcept {
    return permits_.size() + static_cast<std::size_t>(initial_ - unasked_);
  }
  Ruling go_on_withdrawing(int rank) noexcept;

  Generation generation_ = 0;
  std::set<int> holders_;
  int withdrawer_ = no_rank; ///< one of the holders, which does not hold everything yet
  // The nodes from the first of these up to the second still have the permits that they began with.
  int unasked_ = 0;
  int initial_;
  std::set<int> permits_; ///< the others
};

} // namespace farside::sync
