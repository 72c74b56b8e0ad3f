#pragma once

#include "team/insight/stopwatch.hpp"
#include "team/team_state.hpp"

namespace farside::team {

/// In place of a call's name: one that pairs with any other, and one that not all ranks make at
/// once.
inline constexpr const char* any_call = "";
inline constexpr const char* no_call = nullptr;

/// What watches one rank's calls.
struct Monitor {
  [[nodiscard]] profile::Log* log() const noexcept {
    return recorder != nullptr ? &recorder->teams() : nullptr;
  }

  profile::Recorder* recorder = nullptr;
};

inline Monitor* monitor_of(const detail::TeamState& team) noexcept {
  return team.engine().first_worker().monitor;
}

template <class Work>
[[gnu::noinline]] auto under_monitor(detail::TeamState& team, profile::CallKind kind,
                                     [[maybe_unused]] const char* call, Work work) {
  const Monitor& monitor = *monitor_of(team);
  const Stopwatch watch{monitor.log(), kind};
  return work();
}

/// Returns `work()`, which is the program's collective `call` on `team`.
template <class Work>
[[gnu::always_inline]] inline auto monitored(detail::TeamState& team, profile::CallKind kind,
                                             const char* call, Work work) {
  if (monitor_of(team) != nullptr) [[unlikely]] {
    return under_monitor(team, kind, call, work);
  }
  return work();
}

} // namespace farside::team
