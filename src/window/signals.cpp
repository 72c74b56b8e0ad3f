// The target's side of signals.

#include "window/window_state.hpp"

#include <farside/raw_window.hpp>

namespace farside {
namespace {

using detail::WindowState;
using Conditions = std::span<const SignalCondition>;

struct Match {
  std::size_t index;
  std::uint64_t value;
};

void check(const WindowState& window, Conditions conditions) {
  window.check_usable();
  for (const SignalCondition& condition : conditions) {
    window.check_signal_slot(condition.slot);
    if (condition.from != any_rank) {
      window.roster().check(condition.from);
    }
  }
}

std::optional<Match> find_match(const WindowState& window, Conditions conditions) noexcept {
  for (std::size_t index = 0; index < conditions.size(); ++index) {
    const SignalCondition& condition = conditions[index];
    const std::uint64_t value =
        window.own().signals[condition.slot].load(std::memory_order_acquire);
    if (condition.compare == Compare::at_least
            ? value >= condition.value
            : (value == condition.value) == (condition.compare == Compare::equal)) {
      window.engine().show_order_with_server();
      return Match{index, value};
    }
  }
  return std::nullopt;
}

/// Has every rank watched that the conditions depend on, and returns one that is lost.
int find_lost_sender(const WindowState& window, Conditions conditions) noexcept {
  const sync::Roster& roster = window.roster();
  for (const SignalCondition& condition : conditions) {
    const bool any = condition.from == any_rank;
    for (int rank = any ? 0 : condition.from; rank < (any ? roster.size() : condition.from + 1);
         ++rank) {
      window.engine().watch(roster.peer(rank));
      if (roster.peer(rank).is_lost()) {
        return rank;
      }
    }
  }
  return no_rank;
}

Match await_match(const WindowState& window, Conditions conditions) {
  check(window, conditions);
  if (conditions.empty()) {
    fail(ErrorCode::invalid_argument, "a wait for any of no signals would never end");
  }
  const sync::Courier& courier = window.courier();
  for (transport::Wait wait = courier.wait();;) {
    if (const auto match = find_match(window, conditions)) {
      return *match;
    }
    if (wait.is_slow()) {
      if (const int lost = find_lost_sender(window, conditions);
          courier.gives_up(wait, lost != no_rank)) {
        throw window.roster().loss_of(lost, courier.describe("wait_signal") + " failed");
      }
    }
    wait.step([&] {
      const SignalCondition& first = conditions.front();
      return text(courier.describe("wait_signal"), " waits for slot ", first.slot, ", which holds ",
                  window.own().signals[first.slot].load(), ", to compare with ", first.value,
                  first.from == any_rank ? "" : text(" after a signal from rank ", first.from));
    });
  }
}

} // namespace

std::uint64_t RawWindow::signal_value(std::size_t slot) const {
  state().check_usable();
  state_->check_signal_slot(slot);
  return state_->own().signals[slot].load(std::memory_order_acquire);
}

std::optional<std::size_t> RawWindow::test_any_signal(Conditions conditions) const {
  check(state(), conditions);
  std::optional<Match> match = find_match(*state_, conditions);
  if (!match) {
    state_->poll();
    match = find_match(*state_, conditions);
  }
  return match ? std::optional{match->index} : std::nullopt;
}

bool RawWindow::test_signal(SignalCondition condition) const {
  return test_any_signal({&condition, 1}).has_value();
}

std::size_t RawWindow::wait_any_signal(Conditions conditions) const {
  return await_match(state(), conditions).index;
}

std::uint64_t RawWindow::wait_signal(SignalCondition condition) const {
  return await_match(state(), {&condition, 1}).value;
}

} // namespace farside
