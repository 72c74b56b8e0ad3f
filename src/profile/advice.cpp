#include "profile/advice.hpp"

#include "core/text.hpp"
#include "profile/wording.hpp"

namespace farside::profile {
namespace {

/// Below this share of the time, no remedy is worth the trouble.
constexpr double noticeable = 0.1;
/// Per round trip. With more bytes the network's bandwidth is the limit, and with more operations
/// the rate at which their targets apply them.
constexpr double many_bytes = 64 << 10;
constexpr double many_operations = 64;
/// A lock or a meeting that takes longer has waited for a program, and not only for messages.
constexpr double long_wait = 500'000;
/// Of one rank.
constexpr Count few_window_calls = 16;

struct Diagnosis {
  std::string cause; ///< completes "the time went to "
  std::string remedy;
};

const char* in_dialect(Dialect dialect, const char* native, const char* mpi, const char* shmem) {
  return dialect == Dialect::mpi ? mpi : dialect == Dialect::openshmem ? shmem : native;
}

std::string on(const std::string& title) { return title == teams_title ? "" : text(" on ", title); }

const char* remedy_for_singles(CallKind kind, Dialect dialect) {
  switch (kind) {
  case CallKind::single_get:
    return in_dialect(dialect, "use a list of locations, or gets into spans and one flush",
                      "issue many MPI_Get before one flush, or use an indexed datatype",
                      "use shmem_get_nbi for many, and then one shmem_quiet");
  case CallKind::single_put:
    return in_dialect(dialect, "flush once after many, or tell the target with a signal",
                      "issue many MPI_Put before one flush",
                      "call shmem_quiet once after many, or use shmem_put_signal");
  default:
    return in_dialect(dialect,
                      "use a list of locations, or accumulate where the old value is not needed",
                      "issue many before one flush, or take more work with each",
                      "use the _nbi forms and one shmem_quiet, or take more work with each");
  }
}

Diagnosis diagnose_completion(const Item& item, const WindowRow& row) {
  const Cost& cost = item.cost;
  const double operations = ratio(cost.operations, cost.round_trips);
  const double bytes = ratio(cost.bytes, cost.round_trips);
  const std::string cause = text(
      counted(cost.round_trips, "round trip"), " in ",
      item.kind == CallKind::flush     ? "flushes"
      : item.kind == CallKind::request ? "waits for requests"
                                       : "unlocks",
      on(item.title), ", for ", rounded(operations),
      rounded(operations) == "1" ? " operation and " : " operations and ", as_size(bytes), " each");
  if (operations >= many_operations && bytes < 64 * operations) {
    return {cause, "send fewer: combine neighbouring elements into one operation"};
  }
  if (bytes >= many_bytes) {
    return {cause, "move less, or compute between starting a transfer and waiting for it"};
  }
  return {cause, item.kind == CallKind::unlock
                     ? in_dialect(row.dialect, "do more under each lock, or use atomics",
                                  "open one epoch with MPI_Win_lock_all, and flush within it",
                                  "do more under each lock")
                     : "issue more operations before each wait"};
}

Diagnosis diagnose_locks(const Item& item, const WindowRow& row, const Profile& profile) {
  const double each = ratio(item.cost.time, item.cost.calls);
  std::string cause = text(counted(item.cost.calls, "wait"), " for locks", on(item.title), ", of ",
                           as_time(each), " each");
  for (const auto* const lock :
       heaviest(profile.locks, Profile::most_titles, [](const Cost& cost) { return cost.time; })) {
    if (lock->first.first == item.title && 2 * lock->second.time > item.cost.time) {
      return {text(cause, ", most of it for that of rank ", lock->first.second),
              "hold it for less time, spread its data over the ranks, or use atomics"};
    }
  }
  return {cause, each >= long_wait || item.cost.round_trips == 0
                     ? "hold them for less time, or use atomics"
                     : in_dialect(row.dialect, "use deferred locks or atomics, or lock less often",
                                  "open one epoch with MPI_Win_lock_all, or set "
                                  "FARSIDE_DEFERRED_LOCKS=1",
                                  "lock less often")};
}

Diagnosis diagnose(const Item& item, const Profile& profile) {
  const auto found = profile.windows.find(item.title);
  const WindowRow row = found != profile.windows.end() ? found->second : WindowRow{};
  const Cost& cost = item.cost;
  const auto calls = [&](std::string_view thing) {
    return text(counted(cost.calls, thing), on(item.title), ", of ",
                as_time(ratio(cost.time, cost.calls)), " each");
  };
  switch (item.kind) {
  case CallKind::single_get:
  case CallKind::single_put:
  case CallKind::single_atomic:
    return {text(counted(cost.calls, label(item.kind)), on(item.title), ", a round trip each"),
            remedy_for_singles(item.kind, row.dialect)};
  case CallKind::flush:
  case CallKind::request:
  case CallKind::unlock: return diagnose_completion(item, row);
  case CallKind::lock: return diagnose_locks(item, row, profile);
  case CallKind::issue:
    return {text("copying, and waiting for room in the batches,", on(item.title)),
            "move less, or keep the data on the ranks that use it"};
  case CallKind::signal:
    return {text(counted(cost.calls, "wait"), " for signals or flags", on(item.title)),
            "signal sooner, or do other work before waiting"};
  case CallKind::window:
    return {text("making or freeing windows, ", counted(cost.calls, "time")),
            cost.calls > few_window_calls * profile.ranks
                ? "keep windows and use them again"
                : "with so few that is the job's start and end, so profile a longer run"};
  default:
    if (ratio(cost.operations, cost.calls) >= many_operations ||
        ratio(cost.bytes, cost.calls) >= many_bytes) {
      return {text(calls(label(item.kind)), ", after ", as_size(ratio(cost.bytes, cost.calls)),
                   " of operations"),
              "move less, or start the transfers sooner"};
    }
    return {calls(item.kind == CallKind::epoch ? "epoch call" : label(item.kind)),
            ratio(cost.time, cost.calls) >= long_wait
                ? "the ranks come at different times, so even out each step's work, and give each "
                  "rank a core"
                : "synchronise less often, or only with neighbours"};
  }
}

} // namespace

std::string advice_on(const Profile& profile) {
  const RankRow all = profile.all_ranks();
  const double waiting = ratio(profile.all_windows().time(), all.time);
  if (waiting < noticeable) {
    return text(
        "Only ", percent(waiting), " of the time went to waiting. The rest is the ",
        "program's own work, with its operations by load and store and its other MPI calls.");
  }
  const Item item = costliest(profile, true);
  const std::string lead = text(percent(ratio(item.cost.time, all.time)), " of the time went to ");

  // Ranks that are idle are the symptom. The cause is on the one that they wait for.
  Nanoseconds idle = 0;
  for (std::size_t index = index_of(CallKind::fence); index < kinds; ++index) {
    idle += all.waited[index];
  }
  if (is_idle(item.kind) && !profile.busiest.empty()) {
    const BusyRank& last = profile.busiest.front();
    const std::string others = text(percent(ratio(idle, all.time)), " of the time went to waiting ",
                                    "for other ranks. Rank ", last.rank, " is the busiest");
    if (const double share = ratio(last.cost.time, last.time); share >= 3 * noticeable) {
      const Diagnosis own = diagnose({last.title, last.kind, last.cost}, profile);
      return text(others, ", and ", percent(share), " of its time went to ", own.cause, "; ",
                  own.remedy, ".");
    }
    if (1 - ratio(last.busy, last.time) < ratio(idle, all.time) / 2) {
      return text(others, ": it works for ", as_time(last.busy), ", and the average rank for ",
                  as_time(ratio(all.time - idle, all.ranks)), "; spread the work more evenly.");
    }
  }
  const Diagnosis found = diagnose(item, profile);
  return text(lead, found.cause, "; ", found.remedy, ".");
}

} // namespace farside::profile
