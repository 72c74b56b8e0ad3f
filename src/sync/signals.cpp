#include "sync/signals.hpp"

#include "window/access/transfer.hpp"

namespace farside::sync {

std::uint64_t Signals::value(std::size_t slot) const {
  health_.check_usable();
  detail::check_signal_slot(slot, slots_.size(), health_);
  return slots_[slot].load(std::memory_order_acquire);
}

void Signals::check(Conditions conditions) const {
  health_.check_usable();
  for (const SignalCondition& condition : conditions) {
    detail::check_signal_slot(condition.slot, slots_.size(), health_);
    if (condition.from != any_rank) {
      courier_.roster().check(condition.from);
    }
  }
}

std::optional<Signals::Match> Signals::find_match(Conditions conditions) const noexcept {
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

int Signals::find_lost_sender(Conditions conditions) const noexcept {
  const team::Roster& roster = courier_.roster();
  for (const SignalCondition& condition : conditions) {
    const bool any = condition.from == any_rank;
    for (int rank = any ? 0 : condition.from; rank < (any ? roster.size() : condition.from + 1);
         ++rank) {
      courier_.engine().watch(roster.peer(rank));
      if (roster.peer(rank).is_lost()) {
        return rank;
      }
    }
  }
  return no_rank;
}

std::optional<Signals::Match> Signals::test(Conditions conditions) const {
  check(conditions);
  if (const auto match = find_match(conditions)) {
    return match;
  }
  courier_.poll();
  return find_match(conditions);
}

Signals::Match Signals::wait(Conditions conditions) const {
  check(conditions);
  if (conditions.empty()) {
    fail(ErrorCode::invalid_argument, "a wait for any of no signals would never end");
  }
  // A neighbour's answer takes less time than one round of progress, which would then delay it.
  const bool spins = courier_.roster().node_ranks.size() > 1 && !courier_.engine().is_crowded();
  constexpr int first_looks = 24;
  int looks = spins ? first_looks : 0;
  for (transport::Wait wait = courier_.wait();;) {
    if (const auto match = find_match(conditions)) {
      return *match;
    }
    if (looks != 0) {
      --looks;
      relax_cpu();
      continue;
    }
    if (wait.is_slow()) {
      if (const int lost = find_lost_sender(conditions); courier_.gives_up(wait, lost != no_rank)) {
        throw courier_.roster().loss_of(lost, courier_.describe("wait_signal") + " failed");
      }
    }
    wait.step([&] {
      const SignalCondition& first = conditions.front();
      return text(courier_.describe("wait_signal"), " waits for slot ", first.slot,
                  ", which holds ", slots_[first.slot].load(), ", to compare with ", first.value,
                  first.from == any_rank ? "" : text(" after a signal from rank ", first.from));
    });
  }
}

} // namespace farside::sync
