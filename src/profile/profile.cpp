#include "profile/profile.hpp"

#include <functional>
#include <numeric>

namespace farside::profile {
namespace {

template <class Array> void add_each(Array& total, const Array& more) noexcept {
  for (std::size_t index = 0; index < total.size(); ++index) {
    total[index] += more[index];
  }
}

template <class Map> void add_entries(Map& total, const Map& more) {
  for (const auto& [key, value] : more) {
    total[key] += value;
  }
}

/// Once `map` has twice as many entries as it may keep, returns all but the heaviest.
template <class Map, class Weight> Map trim(Map& map, Weight weight) {
  Map others;
  if (map.size() > 2 * Profile::most_titles) {
    for (const auto* const entry : heaviest(map, Profile::most_titles, weight)) {
      others.insert(map.extract(entry->first));
    }
    others.swap(map);
  }
  return others;
}

} // namespace

Cost& Cost::operator+=(const Cost& more) noexcept {
  calls += more.calls;
  round_trips += more.round_trips;
  time += more.time;
  longest = std::max(longest, more.longest);
  operations += more.operations;
  bytes += more.bytes;
  return *this;
}

Volume Sizes::total() const noexcept {
  return {std::reduce(operations.begin(), operations.end()), bytes};
}

Sizes& Sizes::operator+=(const Sizes& more) noexcept {
  add_each(operations, more.operations);
  bytes += more.bytes;
  return *this;
}

double Batches::fullness() const noexcept {
  const double used = static_cast<double>(load.bytes) + 8 * static_cast<double>(load.operations);
  return room == 0 ? 0 : std::min(1.0, used / static_cast<double>(room));
}

Batches& Batches::operator+=(const Batches& more) noexcept {
  count += more.count;
  room += more.room;
  load += more.load;
  return *this;
}

Nanoseconds WindowRow::time() const noexcept {
  return std::accumulate(costs.begin(), costs.end(), Nanoseconds{},
                         [](Nanoseconds sum, const Cost& cost) { return sum + cost.time; });
}

WindowRow& WindowRow::operator+=(const WindowRow& more) noexcept {
  dialect = std::max(dialect, more.dialect);
  direct += more.direct;
  sent += more.sent;
  batches += more.batches;
  add_each(costs, more.costs);
  return *this;
}

RankRow& RankRow::operator+=(const RankRow& more) noexcept {
  ranks += more.ranks;
  time += more.time;
  issued += more.issued;
  served += more.served;
  add_each(waited, more.waited);
  return *this;
}

void Profile::add_flow(Count from, Count to, const Volume& volume) {
  if (volume.operations != 0 && to < ranks) { // a spawned rank may have any number
    cells[{from / ranks_per_cell(), to / ranks_per_cell()}] += volume;
    rows[from / ranks_per_row()].issued += volume;
    rows[to / ranks_per_row()].served += volume;
  }
}

void Profile::merge(const Profile& other) {
  longest = std::max(longest, other.longest);
  add_entries(rows, other.rows);
  add_entries(cells, other.cells);

  add_entries(windows, other.windows);
  for (const auto& [title, row] : trim(windows, std::mem_fn(&WindowRow::time))) {
    windows[others_title] += row;
  }
  add_entries(locks, other.locks);
  trim(locks, std::mem_fn(&Cost::time));

  busiest.insert(busiest.end(), other.busiest.begin(), other.busiest.end());
  std::ranges::stable_sort(busiest, std::greater{}, &BusyRank::busy);
  busiest.resize(std::min(busiest.size(), most_busy));
  spans.insert(spans.end(), other.spans.begin(), other.spans.end());
}

RankRow Profile::all_ranks() const noexcept {
  RankRow total;
  for (const auto& [index, row] : rows) {
    total += row;
  }
  return total;
}

WindowRow Profile::all_windows() const noexcept {
  WindowRow total;
  for (const auto& [title, row] : windows) {
    total += row;
  }
  return total;
}

Item costliest(const Profile& profile, bool idle_too) {
  Item found;
  for (const auto& [title, row] : profile.windows) {
    for (std::size_t index = 0; index < kinds; ++index) {
      if (const auto kind = static_cast<CallKind>(index);
          (idle_too || !is_idle(kind)) && row.costs[index].time > found.cost.time) {
        found = {title, kind, row.costs[index]};
      }
    }
  }
  return found;
}

} // namespace farside::profile
