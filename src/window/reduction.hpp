#pragma once

#include "team/team_state.hpp"
#include "window/segments.hpp"

namespace farside::detail {

/// An allreduce from and to the same offsets of each rank's segment.
struct SegmentReduction {
  Op op;
  ElementType type;
  std::uint64_t source;
  std::uint64_t result;
  std::uint64_t bytes;
};

/// Collective over `among`, all of whose ranks are among the window's `roster`.
void allreduce(TeamState& among, const Segments& segments, const team::Roster& roster,
               const SegmentReduction& call);

} // namespace farside::detail
