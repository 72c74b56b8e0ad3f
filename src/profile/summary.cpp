#include "profile/summary.hpp"

#include "core/text.hpp"
#include "profile/advice.hpp"
#include "profile/wording.hpp"

#include <span>

namespace farside::profile {
namespace {

constexpr std::size_t most_listed = 3;

Nanoseconds time_of(const Cost& cost) noexcept { return cost.time; }

/// What `describe` says of each, or "none".
template <class Range, class Describe> std::string listed(const Range& range, Describe describe) {
  std::string list;
  for (const auto& each : range) {
    list += text(list.empty() ? "" : "; ", describe(each));
  }
  return list.empty() ? "none" : list;
}

Cost total_of(const Costs& costs) noexcept {
  Cost total;
  for (const Cost& cost : costs) {
    total += cost;
  }
  return total;
}

std::string round_trips_of(const WindowRow& all) {
  Cost total;
  for (const Cost& cost : all.costs) {
    total += cost.round_trips != 0 ? cost : Cost{};
  }
  return total.round_trips == 0 ? "none"
                                : text(grouped(total.round_trips), ", of ",
                                       as_time(ratio(total.time, total.round_trips)), " each");
}

std::string sizes_of(const WindowRow& all) {
  Sizes sizes = all.direct;
  sizes += all.sent;
  std::vector<std::size_t> used;
  for (std::size_t index = 0; index < sizes.operations.size(); ++index) {
    if (sizes.operations[index] != 0) {
      used.push_back(index);
    }
  }
  return listed(used, [&](std::size_t index) {
    return text(grouped(sizes.operations[index]), " ", size_class_name(index));
  });
}

std::string batches_of(const Batches& batches) {
  return batches.count == 0
             ? "none"
             : text(grouped(batches.count), ", ", percent(batches.fullness()), " full, with ",
                    as_size(ratio(batches.load.bytes, batches.count)),
                    " each; operations in each: ",
                    rounded(ratio(batches.load.operations, batches.count)));
}

std::string laid_out(const Table& table) {
  std::vector<std::size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string lines;
  for (const auto& row : table) {
    lines += text("  ", row[0], std::string(widths[0] - row[0].size(), ' '));
    for (std::size_t column = 1; column < row.size(); ++column) {
      lines += text(std::string(2 + widths[column] - row[column].size(), ' '), row[column]);
    }
    lines += '\n';
  }
  return lines;
}

} // namespace

std::string headline(const Profile& profile) {
  const RankRow all = profile.all_ranks();
  return text(all.ranks != profile.ranks ? text(grouped(all.ranks), " of ") : "",
              counted(profile.ranks, "rank"), " for ", as_time(profile.longest), ", with ",
              percent(ratio(profile.all_windows().time(), all.time)),
              " of the time in farside's waits");
}

Table costs_by_kind(const Profile& profile, std::size_t most) {
  const Nanoseconds whole = profile.all_ranks().time;
  const WindowRow all = profile.all_windows();
  std::map<CallKind, Cost> costs;
  for (std::size_t index = 0; const Cost& cost : all.costs) {
    costs[static_cast<CallKind>(index++)] = cost;
  }
  Table table{{"Kind of call", "share", "time", "calls", "round trips", "longest"}};
  for (const auto* const entry : heaviest(costs, most, time_of)) {
    const Cost& cost = entry->second;
    table.push_back({label(entry->first), percent(ratio(cost.time, whole)), as_time(cost.time),
                     grouped(cost.calls), grouped(cost.round_trips), as_time(cost.longest)});
  }
  return table;
}

Table costs_by_window(const Profile& profile, std::size_t most) {
  const Nanoseconds whole = profile.all_ranks().time;
  Table table{{"Window", "share", "time", "operations", "bytes", "round trips"}};
  for (const auto* const entry :
       heaviest(profile.windows, most, [](const WindowRow& row) { return row.time() + 1; })) {
    const WindowRow& row = entry->second;
    Volume volume = row.direct.total();
    volume += row.sent.total();
    table.push_back({entry->first, percent(ratio(row.time(), whole)), as_time(row.time()),
                     grouped(volume.operations), as_size(volume.bytes),
                     grouped(total_of(row.costs).round_trips)});
  }
  return table;
}

std::vector<std::pair<std::string, std::string>> facts(const Profile& profile) {
  const WindowRow all = profile.all_windows();
  const Count served = profile.all_ranks().served.operations;
  const auto amount = [](const Sizes& sizes, const char* way) {
    return text(grouped(sizes.total().operations), way, " (", as_size(sizes.bytes), ")");
  };
  const auto busy = [](const BusyRank& rank) {
    return text("rank ", rank.rank, ", ", as_time(rank.busy));
  };
  const auto target = [&](const auto* row) {
    return text(row_name(profile, row->first), ", ",
                percent(ratio(row->second.served.operations, served)));
  };
  const auto lock = [](const auto* entry) {
    return text(as_time(entry->second.time), " in ", counted(entry->second.calls, "wait"),
                " for rank ", entry->first.second, " of ", entry->first.first);
  };
  const auto operations_on = [](const RankRow& row) { return row.served.operations; };
  return {
      {"Round trips", round_trips_of(all)},
      {"Operations",
       text(amount(all.direct, " by load and store"), "; ", amount(all.sent, " sent"))},
      {"Sizes", sizes_of(all)},
      {"Batches", batches_of(all.batches)},
      {"Busiest ranks",
       listed(std::span{profile.busiest}.first(std::min(most_listed, profile.busiest.size())),
              busy)},
      {"Busiest targets", listed(heaviest(profile.rows, most_listed, operations_on), target)},
      {"Lock waits", listed(heaviest(profile.locks, most_listed, time_of), lock)},
  };
}

std::string summary_of(const Profile& profile) {
  constexpr std::size_t most_table_rows = 5;
  constexpr std::size_t heading_width = 17;
  std::string lines = text("farside profile: ", headline(profile), "\n\n",
                           laid_out(costs_by_kind(profile, most_table_rows)), "\n",
                           laid_out(costs_by_window(profile, most_table_rows)), "\n");
  for (const auto& [heading, fact] : facts(profile)) {
    lines += text("  ", heading, std::string(heading_width - heading.size(), ' '), fact, "\n");
  }
  return text(lines, "\n  ", advice_on(profile), "\n");
}

} // namespace farside::profile
