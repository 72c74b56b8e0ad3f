#include "sync/signals.hpp"

#include "window/access/transfer.hpp"

namespace farside::sync {

std::uint64_t Signals::value(std::size_t slot) const {
  health_.check_usable("signal_value");
  detail::check_signal_slot(slot, slots_.size(), health_, "signal_value");
  const std::uint64_t value = slots_[slot].load(std::memory_order_acquire);
  exposed_.vouch_for_data("signal_value");
  return value;
}

void Signals::check(Conditions conditions, const char* call) const {
  health_.check_usable(call);
  for (const SignalCondition& condition : conditions) {
    detail::check_signal_slot(condition.slot, slots_.size(), health_, call);
    if (condition.from != any_rank) {
      health_.check_rank(condition.from, call);
    }
  }
}

std::optional<Signals::Match> Signals::find_match(Conditions conditions) const {
  for (std::size_t index = 0; index < conditions.size(); ++index) {
    const SignalCondition& condition = conditions[index];
    const std::uint64_t value = slots_[condition.slot].load(std::memory_order_acquire);
    if (condition.compare == Compare::at_least
            ? value >= condition.value
            : (value == condition.value) == (condition.compare == Compare::equal)) {
      courier_.engine().show_order_with_server();
      return Match{index, value};
    }
  }
  return std::nullopt;
}

std::optional<Signals::Match> Signals::test(Conditions conditions) const {
  check(conditions, "test_signal");
  std::optional<Match> match = find_match(conditions);
  if (!match) {
    courier_.poll();
    match = find_match(conditions);
  }
  if (match) {
    exposed_.vouch_for_data("test_signal");
  }
  return match;
}

template <class IsDone, class FindLost, class Explain>
void Signals::await(const char* call, IsDone is_done, FindLost find_lost, Explain explain) const {
  if (courier_.spin_briefly(is_done)) {
    return;
  }
  for (transport::Wait wait = courier_.wait(); !is_done();) {
    if (wait.is_slow()) {
      if (const int lost = find_lost(); courier_.gives_up(wait, lost != no_rank)) {
        throw courier_.roster().loss_of(lost, courier_.describe(call) + " failed");
      }
    }
    wait.step([&] { return text(courier_.describe(call), " waits for ", explain()); });
  }
}

Signals::Match Signals::wait(Conditions conditions) const {
  check(conditions, "wait_signal");
  if (conditions.empty()) {
    fail(ErrorCode::invalid_argument, courier_.describe("wait_any_signal"),
         ": a wait for any of no signals would never end");
  }
  std::optional<Match> match;
  await(
      "wait_signal", [&] { return (match = find_match(conditions)).has_value(); },
      [&] {
        int lost = no_rank;
        for (auto each = conditions.begin(); each != conditions.end() && lost == no_rank; ++each) {
          lost = courier_.find_lost(each->from);
        }
        return lost;
      },
      [&] {
        const SignalCondition& first = conditions.front();
        return text("slot ", first.slot, ", which holds ", slots_[first.slot].load(),
                    ", to compare with ", first.value,
                    first.from == any_rank ? "" : text(" after a signal from rank ", first.from));
      });
  exposed_.vouch_for_data("wait_signal");
  return match.value_or(Match{});
}

void Signals::wait_until(const std::function<bool()>& is_done, int from, const char* call,
                         int ahead) const {
  health_.check_usable(call);
  if (from != any_rank) {
    health_.check_rank(from, call);
  }
  await(
      call, std::cref(is_done), [&] { return courier_.find_lost(from); },
      [&] {
        return ahead != no_rank
                   ? text("rank ", ahead, ", which holds the lock or is ahead in its queue")
                   : text("a change by ", from == any_rank ? "any rank" : text("rank ", from));
      });
  courier_.engine().show_order_with_server();
  exposed_.vouch_for_data(call);
}

} // namespace farside::sync
