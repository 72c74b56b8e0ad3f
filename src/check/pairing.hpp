#pragma once

// Before each collective call the ranks tell each other which one it is, up a tree and down again.

#include "check/findings.hpp"
#include "check/order.hpp"
#include "team/team_state.hpp"

namespace farside::check {

/// One rank's answer, and afterwards that of all.
struct Attendance {
  std::string call;   ///< empty for one that pairs with any
  std::string detail; ///< ranks that differ only in this go on, after a report
  VectorClock clock;
  std::uint64_t phase = 0;
  /// The ranks' phases cannot be compared: they are of several jobs, or one is lost.
  bool is_disjoint = false;
  int rank = 0;
  std::string mismatch = {};
  std::string oddity = {};
};

class Pairing {
public:
  /// A window's fences may run beside its team's calls, so each has a `channel`: its id.
  Pairing(const detail::TeamState& team, std::uint64_t channel, const team::Subject& subject,
          Findings& findings);

  /// Throws `synchronization` on every rank if their calls differ.
  Attendance take(Attendance own);
  /// Whether they differed in their channels, after which the team's letters are out of step.
  [[nodiscard]] bool has_broken_team() const noexcept { return has_broken_team_; }

private:
  /// Nothing if that rank is lost, or a call has failed elsewhere for a loss.
  std::optional<Attendance> hear(int rank, const Attendance& own);
  void look_for_deadlock(int awaited, const Attendance& own);
  [[nodiscard]] std::string where(const Attendance& own) const;
  [[noreturn]] void raise_alarm(const std::string& sentence);

  std::uint64_t channel_;
  const team::Subject& subject_;
  team::Courier answers_;
  team::Courier notes_; ///< the same for all channels of a team
  Findings& findings_;
  int parent_ = no_rank;
  std::vector<int> children_;
  int told_ = no_rank; ///< the child that knows that this rank waits for it
  bool has_broken_team_ = false;
};

} // namespace farside::check
