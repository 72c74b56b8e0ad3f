#pragma once

#include "team/insight/stopwatch.hpp"
#include "team/team_state.hpp"

namespace farside::team {

/// In place of a call's name: one that pairs with any other, and one that not all ranks make at
/// once.
inline constexpr const char* any_call = "";
inline constexpr const char* no_call = nullptr;

/// All that a team knows of the checking mode.
class Examiner {
public:
  /// Collective, before `call`, which is not `no_call`. Throws if the ranks' calls differ.
  virtual void meet(detail::TeamState& team, const char* call) = 0;
  /// After a call that has synchronised without that.
  virtual void notice() noexcept = 0;

protected:
  Examiner() = default;
  ~Examiner() = default;
};

/// What watches one rank's calls.
struct Monitor {
  [[nodiscard]] profile::Log* log() const noexcept {
    return recorder != nullptr ? &recorder->teams() : nullptr;
  }

  void notice() const noexcept {
    if (examiner != nullptr) {
      examiner->notice();
    }
  }

  profile::Recorder* recorder = nullptr;
  Examiner* examiner = nullptr;
};

inline Monitor* monitor_of(const detail::TeamState& team) noexcept {
  return team.engine().first_worker().monitor;
}

template <class Work>
[[gnu::noinline]] auto under_monitor(detail::TeamState& team, profile::CallKind kind,
                                     const char* call, Work work) {
  const Monitor& monitor = *monitor_of(team);
  const Stopwatch watch{monitor.log(), kind};
  if (call == no_call) {
    monitor.notice(); // which counts until the job next meets, and so for what `work` will hear
  } else if (monitor.examiner != nullptr) {
    monitor.examiner->meet(team, call);
  }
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
