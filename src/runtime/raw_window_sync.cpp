// A window's synchronisation calls, each with what the profile and the checking mode do around it.

#include "core/front_end/calls.hpp"
#include "runtime/process.hpp"
#include "sync/fence.hpp"
#include "team/handles.hpp"
#include "window/reduction.hpp"

#include <farside/raw_window.hpp>

namespace farside {

using detail::Access;
using detail::WindowState;

namespace {

using check::WindowCheck;
using profile::CallKind;

/// A call that may wait. `rank` is the one whose lock it takes or gives back, or `any_rank`.
struct Waiting {
  CallKind kind;
  int rank = no_rank;
};

template <class Work> [[gnu::noinline]] auto observe(WindowState& window, Waiting call, Work work) {
  using team::Stopwatch;
  const detail::Segments& segments = window.parts.segments;
  const team::Roster& roster = window.parts.courier.roster();
  const bool is_near = call.rank == any_rank
                           ? roster.node_ranks.size() == static_cast<std::size_t>(roster.size())
                           : segments.find(call.rank) != nullptr;
  Stopwatch watch{window.parts.observers.log.get(), call.kind,
                  is_near ? Stopwatch::From::first_wait : Stopwatch::From::now};
  if (call.kind == CallKind::lock) {
    watch.note_lock(roster.has(call.rank) ? std::optional{window.job_ranks.of(call.rank)}
                                          : std::nullopt,
                    is_near);
  }
  return work(window, window.checking());
}

/// Returns `work(window, checking)`, whose second argument is null but in the checking mode.
template <class Work>
[[gnu::always_inline]] inline auto observed(WindowState& window, Waiting call, Work work) {
  if (window.is_observed) [[unlikely]] {
    return observe(window, call, work);
  }
  return work(window, nullptr);
}

sync::Signals::Match wait_for_signal(WindowState& window, sync::Signals::Conditions conditions) {
  return observed(window, {CallKind::signal}, [=](WindowState& self, WindowCheck* checking) {
    const sync::Signals::Match match = self.signals.wait(conditions);
    if (checking != nullptr) {
      checking->after_notice();
    }
    return match;
  });
}

/// See `Signals::wait_until`.
void wait_for_change(WindowState& window, Waiting waiting, const std::function<bool()>& is_done,
                     int from, const char* call, int ahead) {
  observed(window, waiting, [&](WindowState& self, WindowCheck* checking) {
    if (checking == nullptr) {
      return self.signals.wait_until(is_done, from, call, ahead);
    }
    const auto looks = [&] {
      checking->before_look();
      return is_done();
    };
    self.signals.wait_until(std::cref(looks), from, call, ahead);
  });
}

/// Passes on the outcome of a look at a signal or an epoch.
template <class Outcome> Outcome after_test(const WindowState& window, Outcome outcome) {
  if (WindowCheck* const checking = window.checking()) [[unlikely]] {
    checking->after_notice();
  }
  return outcome;
}

void unlock_rank(WindowState& window, int rank) {
  observed(window, {CallKind::unlock, rank}, [rank](WindowState& self, WindowCheck* checking) {
    if (checking != nullptr) {
      checking->before_unlock(rank);
    }
    self.locks.unlock(rank);
  });
}

void unlock_all_ranks(WindowState& window) {
  observed(window, {CallKind::unlock, any_rank}, [](WindowState& self, WindowCheck* checking) {
    if (checking != nullptr) {
      checking->before_unlock_all();
    }
    self.locks.unlock_all();
  });
}

} // namespace

// Here, so that the calls below inline it.
WindowState& RawWindow::state(const char* call) const {
  if (!state_) [[unlikely]] {
    detail::fail_empty_window(call);
  }
  return *state_;
}

void RawWindow::fence() const {
  observed(state(), {CallKind::fence}, [](WindowState& self, WindowCheck* checking) {
    if (checking != nullptr) {
      checking->before_fence();
    }
    sync::fence(self.parts.ports, self.barrier);
  });
}

void RawWindow::flush_contexts() const {
  observed(state().usable(), {CallKind::flush, any_rank},
           [](WindowState& self, WindowCheck* checking) {
             if (checking != nullptr) {
               checking->complete(any_rank);
             }
             self.parts.ports.complete_all("flush");
           });
  detail::complete_direct();
}

void RawWindow::sync() const {
  const team::Courier& courier = state().usable().parts.courier;
  if (WindowCheck* const checking = state_->checking()) [[unlikely]] {
    checking->before_sync();
  }
  courier.poll();
  courier.engine().show_order_with_server();
  detail::full_fence();
}

void RawWindow::allreduce(const Team& among, Op op, ElementType type, std::uint64_t source,
                          std::uint64_t result, std::size_t bytes) const {
  const detail::WindowParts& parts = state().parts;
  parts.health.check_open("allreduce");
  detail::TeamState& team = *Access::state(among);
  team::monitored(team, CallKind::collective, "allreduce", [&] {
    team::or_resign(team.engine(), [&] {
      detail::allreduce(team, parts.segments, parts.courier.roster(),
                        {op, type, source, result, bytes});
    });
  });
  parts.health.check_usable("allreduce");
}

Lock RawWindow::lock(int rank, LockOptions options) const {
  observed(state(), {CallKind::lock, rank}, [=](WindowState& self, WindowCheck* checking) {
    if (checking == nullptr) {
      return self.locks.lock(rank, options);
    }
    self.locks.lock(rank, {.mode = options.mode}); // not deferred: its clock comes with the grant
    checking->after_lock(rank, options.mode);
  });
  return {state_.get(), rank};
}

Lock RawWindow::lock_all() const { return lock_all({}); }

Lock RawWindow::lock_all(LockAllOptions options) const {
  observed(state(), {CallKind::lock, any_rank}, [=](WindowState& self, WindowCheck* checking) {
    self.locks.lock_all(options);
    if (checking != nullptr) {
      checking->after_lock_all(options);
    }
  });
  return {state_.get(), no_rank};
}

void RawWindow::unlock(int rank) const { unlock_rank(state(), rank); }
void RawWindow::unlock_all() const { unlock_all_ranks(state()); }

void RawWindow::post(std::span<const int> origins) const {
  WindowState& window = state().usable();
  if (WindowCheck* const checking = window.checking()) [[unlikely]] {
    checking->before_post(origins);
  }
  window.epochs.post(origins);
}

void RawWindow::wait() const {
  observed(state().usable(), {CallKind::epoch}, [](WindowState& self, WindowCheck* checking) {
    self.epochs.wait();
    if (checking != nullptr) {
      checking->after_notice();
    }
  });
}

void RawWindow::start(std::span<const int> targets) const {
  observed(state().usable(), {CallKind::epoch}, [=](WindowState& self, WindowCheck* checking) {
    self.epochs.start(targets);
    if (checking != nullptr) {
      checking->after_start(targets);
    }
  });
}

void RawWindow::complete() const {
  observed(state().usable(), {CallKind::epoch}, [](WindowState& self, WindowCheck* checking) {
    if (checking != nullptr) {
      checking->before_complete();
    }
    self.epochs.complete();
  });
}

bool RawWindow::test() const {
  sync();
  return after_test(*state_, state_->epochs.test());
}

std::uint64_t RawWindow::signal_value(std::size_t slot) const {
  return after_test(state(), state().signals.value(slot));
}

bool RawWindow::test_signal(SignalCondition condition) const {
  return after_test(state(), state().signals.test({&condition, 1}).has_value());
}

std::optional<std::size_t>
RawWindow::test_any_signal(std::span<const SignalCondition> conditions) const {
  const auto match = after_test(state(), state().signals.test(conditions));
  return match ? std::optional{match->index} : std::nullopt;
}

std::uint64_t RawWindow::wait_signal(SignalCondition condition) const {
  return wait_for_signal(state(), {&condition, 1}).value;
}

std::size_t RawWindow::wait_any_signal(std::span<const SignalCondition> conditions) const {
  return wait_for_signal(state(), conditions).index;
}

void RawWindow::wait_until(const std::function<bool()>& is_done, int from) const {
  wait_for_change(state(), {CallKind::signal}, is_done, from, "wait_until", no_rank);
}

void detail::wait_in_queue(const RawWindow& window, const char* call, int home, int ahead,
                           const std::function<bool()>& is_granted) {
  wait_for_change(*Access::state(window), {CallKind::lock, home}, is_granted, any_rank, call,
                  ahead);
}

void Lock::unlock() {
  if (window_ == nullptr) {
    fail(ErrorCode::synchronization, "this Lock holds nothing: it has been unlocked or detached");
  }
  WindowState& window = *std::exchange(window_, nullptr);
  if (rank_ == no_rank) {
    unlock_all_ranks(window);
  } else {
    unlock_rank(window, rank_);
  }
}

void Lock::unlock_quietly() noexcept {
  WindowState& window = *window_;
  try {
    unlock();
  } catch (const Error& error) {
    window.parts.health.keep(error);
  } catch (const std::exception& error) {
    warn(error.what());
  }
}

} // namespace farside
