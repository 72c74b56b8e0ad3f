#pragma once

#include "data/column.hpp"
#include "team/peer_index.hpp"
#include "transport/directory/overlay.hpp"
#include "transport/peers.hpp"

#include <farside/error.hpp>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace farside::team {

/// The counts in the words of a card's locks have room for twice as many.
inline constexpr int most_ranks = 1 << 20;

/// Who is in a team, and on which node. Nodes count in the order of their lowest ranks.
/// Thread-safe.
///
/// A rank of a *large* team knows only its links and its node at first, and finds the others
/// through the team's overlay. A rank of any other team knows all.
class Roster {
public:
  struct Members {
    std::vector<std::uint64_t> ids = {};
    /// Small numbers. Members with equal ones share a node, which needs them to be on one host.
    std::vector<std::uint64_t> nodes = {};
    int rank = 0;
    /// It is large if it has more ranks than this, and spans nodes.
    std::size_t most_for_small = SIZE_MAX;
    /// Of the letters that report a loss.
    std::uint64_t group = 0;
  };

  Roster(transport::Peers& peers, Members members);

  [[nodiscard]] int size() const noexcept { return size_; }
  [[nodiscard]] std::size_t count() const noexcept { return static_cast<std::size_t>(size_); }
  [[nodiscard]] bool has(int some) const noexcept { return some >= 0 && some < size(); }
  /// Throws `invalid_argument` unless the team has that rank.
  void check(int some) const {
    if (!has(some)) [[unlikely]] {
      fail(ErrorCode::invalid_argument, "there is no rank ", some, " in a team of ", size());
    }
  }
  [[nodiscard]] bool is_large() const noexcept { return everyone_.empty(); }
  /// Whether all can afford to tell all, and need not pass word along their links.
  [[nodiscard]] bool is_few() const noexcept { return size_ <= 16; }
  /// Those that the caller knows from the start, itself included, in ascending order.
  [[nodiscard]] std::vector<int> acquaintances() const;

  [[nodiscard]] int node_count() const noexcept { return static_cast<int>(leaders_.size()); }
  [[nodiscard]] bool spans_nodes() const noexcept { return leaders_.size() > 1; }
  [[nodiscard]] int node_of(int some) const noexcept { return at(nodes_, some); }
  /// Its lowest rank.
  [[nodiscard]] int leader_of(int some_node) const noexcept { return at(leaders_, some_node); }
  [[nodiscard]] bool leads() const noexcept { return node_index == 0; }
  /// Whether each node's ranks are consecutive.
  [[nodiscard]] bool is_in_blocks() const noexcept { return is_in_blocks_; }

  [[nodiscard]] const std::shared_ptr<const Column>& ids() const noexcept { return ids_; }
  [[nodiscard]] std::uint64_t id_of(int some) const noexcept {
    return (*ids_)[static_cast<std::size_t>(some)];
  }
  /// In a large team the first call for a rank of another node takes memory, and for good.
  [[nodiscard]] transport::Peer& peer(int some) const {
    return is_large() ? find_or_add(some) : *everyone_[static_cast<std::size_t>(some)];
  }
  [[nodiscard]] transport::Via via(int some) const noexcept {
    const transport::Peer* const known =
        is_large() ? known_.find(some) : everyone_[static_cast<std::size_t>(some)];
    return known != nullptr ? known->via() : transport::Via::network;
  }
  /// By what this rank has found itself.
  [[nodiscard]] bool is_lost(int some) const noexcept {
    return is_large() ? is_lost_in_large(some)
                      : everyone_[static_cast<std::size_t>(some)]->is_lost();
  }
  /// The error for something that depended on a rank that is lost, which perhaps only others know.
  [[nodiscard]] Error loss_of(int lost, const std::string& what) const;

  const int rank;
  const std::uint64_t group;
  int node = 0;                ///< the caller's
  std::vector<int> node_ranks; ///< of that node, ascending
  std::size_t node_index = 0;  ///< the caller's place among them
  std::vector<const Neighbor*> neighbors;
  /// A large team's, once it is set up.
  std::shared_ptr<transport::Overlay> overlay;

  // The rank for whose loss a collective call has failed: here, and by another's report.
  mutable std::atomic<int> broken_by = no_rank;
  mutable std::atomic<int> reported = no_rank;

private:
  static int at(const Column& column, int index) noexcept {
    return static_cast<int>(column[static_cast<std::size_t>(index)]);
  }
  [[nodiscard]] transport::Peer& find_or_add(int some) const;
  [[nodiscard]] bool is_lost_in_large(int some) const noexcept;

  int size_;
  bool is_in_blocks_ = true;
  std::vector<transport::Peer*> everyone_;
  std::shared_ptr<const Column> ids_;
  Column nodes_;
  Column leaders_;
  transport::Peers& peers_;
  mutable PeerIndex known_;
};

} // namespace farside::team
