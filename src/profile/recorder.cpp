#include "profile/recorder.hpp"

#include "profile/wording.hpp"

#include <new>
#include <utility>

namespace farside::profile {
namespace {

Nanoseconds in_nanoseconds(std::chrono::nanoseconds time) noexcept {
  return static_cast<Nanoseconds>(std::max(time, std::chrono::nanoseconds{}).count());
}

} // namespace

void Log::record(const Call& call) noexcept try {
  Cost cost = call.cost;
  cost.time = cost.longest = in_nanoseconds(call.end - call.start);
  const std::scoped_lock lock{recorder_.mutex_};
  costs_[index_of(call.kind)] += cost;
  if (call.owner) {
    locks_[*call.owner] += cost;
  }
  recorder_.timeline_.add(
      {.rank = recorder_.rank_,
       .thread = call.thread % Recorder::most_threads,
       .start = recorder_.began_since_1970_ + in_nanoseconds(call.start - recorder_.began_),
       .length = cost.time,
       .time = cost.time,
       .calls = cost.calls,
       .kind = call.kind,
       .title = title_});
} catch (const std::bad_alloc&) { // a profile must not be what ends the program
}

void Recorder::begin(Count rank, Count ranks, Clock::time_point now) {
  constexpr Count most_spans_each = 16384;
  static_assert(Profile::most_spans / Profile::most_traced > 2 * most_threads);
  const std::scoped_lock lock{mutex_};
  rank_ = rank;
  profile_.ranks = ranks;
  began_ = now;
  began_since_1970_ = in_nanoseconds(std::chrono::system_clock::now().time_since_epoch());
  if (rank % profile_.ranks_per_trace() == 0) {
    timeline_ = Timeline{
        std::min(most_spans_each, Profile::most_spans / std::min(ranks, Profile::most_traced))};
  }
}

void Recorder::add_window(Log& log, std::string_view title, WindowRow row,
                          const std::map<Count, Volume>& flows) {
  const std::scoped_lock lock{mutex_};
  Profile part;
  part.ranks = profile_.ranks;
  const std::string& name = *log.title_ = printable(title);
  row.costs = std::exchange(log.costs_, {});
  part.windows[name] = row;
  for (const auto& [owner, cost] : std::exchange(log.locks_, {})) {
    part.locks[{name, owner}] = cost;
  }
  for (const auto& [target, volume] : flows) {
    part.add_flow(rank_, target, volume);
  }
  profile_.merge(part);
}

Profile Recorder::finish(Clock::time_point now) {
  add_window(teams_, teams_title, {}, {});
  const std::scoped_lock lock{mutex_};
  Profile whole = profile_;
  const WindowRow all = whole.all_windows();
  RankRow& own = whole.rows[rank_ / whole.ranks_per_row()];
  whole.longest = in_nanoseconds(now - began_);
  own.ranks = 1;
  own.time = std::max(whole.longest, all.time()); // threads may wait side by side
  Nanoseconds busy = own.time;
  for (std::size_t index = 0; index < kinds; ++index) {
    own.waited[index] = all.costs[index].time;
    busy -= is_idle(static_cast<CallKind>(index)) ? own.waited[index] : 0;
  }
  Item item = costliest(whole, false);
  whole.busiest = {{rank_, own.time, busy, item.kind, item.cost, std::move(item.title)}};
  whole.spans = std::exchange(timeline_, Timeline{}).spans();
  return whole;
}

} // namespace farside::profile
