#pragma once

#include "team/roster.hpp"

#include <bit>
#include <vector>

namespace farside::team {

/// Fits any number of members to the corners of a hypercube. The first ones pair up, and the even
/// one of each pair stands for both.
struct Fold {
  explicit Fold(std::size_t members) noexcept
      : corners{std::bit_floor(members)}, pairs{members - corners} {}

  [[nodiscard]] bool is_paired(std::size_t member) const noexcept { return member < 2 * pairs; }
  [[nodiscard]] std::size_t corner_of(std::size_t member) const noexcept {
    return is_paired(member) ? member / 2 : member - pairs;
  }
  [[nodiscard]] std::size_t member_at(std::size_t corner) const noexcept {
    return corner < pairs ? 2 * corner : corner + pairs;
  }

  std::size_t corners;
  std::size_t pairs;
};

/// A rank sends what it knows, then receives. Either rank may be `no_rank`.
struct Hop {
  /// Whose share arrives. Partners merge in one order, and so get the same bits.
  enum class News : std::uint8_t { of_earlier_ranks, of_later_ranks, of_all };

  int to = no_rank;
  int from = no_rank;
  News news = News::of_later_ranks;
};

/// The caller's part in letting all ranks hear from all: up a tree in each node, by recursive
/// doubling among the nodes' leaders, and down again. In a team of one node, all are leaders.
std::vector<Hop> schedule_for(const Roster& roster);

} // namespace farside::team
