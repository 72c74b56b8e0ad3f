#pragma once

// A rank that returns from `main` early waits in a free or in shutdown, and so does one that has
// merely finished first. The difference is whether anybody is still at work. To find out, it sends
// a probe from rank to rank, which each passes on only from within a long wait of its own. If the
// probe keeps coming back, no wait can ever end, and the rank leaves the job.

#include "team/courier.hpp"

namespace farside::team {

/// One rank's wait in the last collective call on a window or a team.
class Parting {
public:
  Parting(const Courier& courier, const char* call) noexcept : courier_{courier}, call_{call} {}

  /// In each round of the wait, in place of `Courier::attend`. At a standstill it leaves the job,
  /// so that the others' waits fail, and throws `synchronization`.
  void check(const transport::Wait& wait);

private:
  using Clock = transport::Wait::Clock;

  void judge(Clock::duration shortest_wait);

  const Courier& courier_;
  const char* call_;
  bool probe_is_out_ = false;
  int still_laps_ = 0;
  Clock::time_point still_since_;
  Clock::time_point next_lap_;
};

/// Passes on a probe, if there is one and `wait` is long. A rank that `parts` too has a probe of
/// its own, and of two about one subject only one needs to go round.
void pass_probe_on(const Courier& courier, const transport::Wait& wait, bool parts);

} // namespace farside::team
