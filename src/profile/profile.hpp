#pragma once

// Where some ranks' time went. Two profiles merge into one, whose size is bounded whatever the
// job's.

#include "core/front_end/dialect.hpp"
#include "profile/kind.hpp"

#include <farside/detail/direct.hpp>

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace farside::profile {

using Count = std::uint64_t;
using Nanoseconds = std::uint64_t;

/// The title of what belongs to no window, and of the windows that found no room.
inline constexpr const char* teams_title = "teams";
inline constexpr const char* others_title = "other windows";

struct Cost {
  Count calls = 0;
  Count round_trips = 0; ///< the calls that waited for a target's answer
  Nanoseconds time = 0;
  Nanoseconds longest = 0;
  Count operations = 0; ///< that those waited for
  Count bytes = 0;

  Cost& operator+=(const Cost& more) noexcept;
};
using Costs = std::array<Cost, kinds>;

struct Volume {
  Count operations = 0;
  Count bytes = 0;

  Volume& operator+=(const Volume& more) noexcept {
    operations += more.operations;
    bytes += more.bytes;
    return *this;
  }
};

struct Sizes {
  std::array<Count, detail::size_classes> operations{};
  Count bytes = 0;

  [[nodiscard]] Volume total() const noexcept;
  Sizes& operator+=(const Sizes& more) noexcept;
};

struct Batches {
  Count count = 0;
  Count room = 0; ///< the bytes that they could have held
  Volume load;

  /// From 0 to 1. An operation takes at least 8 bytes besides its data.
  [[nodiscard]] double fullness() const noexcept;
  Batches& operator+=(const Batches& more) noexcept;
};

/// All windows of one title.
struct WindowRow {
  Dialect dialect = Dialect::native;
  Sizes direct; ///< by load and store
  Sizes sent;   ///< in any other way
  Batches batches;
  Costs costs;

  [[nodiscard]] Nanoseconds time() const noexcept;
  WindowRow& operator+=(const WindowRow& more) noexcept;
};

/// `ranks_per_row` consecutive ranks.
struct RankRow {
  Count ranks = 0;      ///< those that have reported
  Nanoseconds time = 0; ///< from start to end, and at least what they have waited
  Volume issued;
  Volume served; ///< of all ranks' operations, those on their segments
  std::array<Nanoseconds, kinds> waited{};

  RankRow& operator+=(const RankRow& more) noexcept;
};

/// A rank, and the costliest of its calls that are not idle.
struct BusyRank {
  Count rank = 0;
  Nanoseconds time = 0;
  Nanoseconds busy = 0; ///< the part of that which was not idle
  CallKind kind = CallKind::flush;
  Cost cost;
  std::string title;
};

/// One call on a timeline, or several that were too short to tell apart.
struct Span {
  Count rank = 0;
  Count thread = 0;
  Nanoseconds start = 0; ///< since 1970
  Nanoseconds length = 0;
  Nanoseconds time = 0; ///< of that, inside the calls
  Count calls = 0;
  CallKind kind = CallKind::flush; ///< with the title, of the part that took longest
  bool is_mixed = false;           ///< of several kinds or windows
  std::shared_ptr<const std::string> title;
};

struct Profile {
  static constexpr Count most_rows = 4096;
  static constexpr Count most_cells = 256; ///< along each side of the map
  static constexpr std::size_t most_titles = 256;
  static constexpr std::size_t most_busy = 5;
  static constexpr Count most_traced = 64;
  static constexpr Count most_spans = Count{1} << 17;

  [[nodiscard]] Count ranks_per_row() const noexcept { return (ranks - 1) / most_rows + 1; }
  [[nodiscard]] Count ranks_per_cell() const noexcept { return (ranks - 1) / most_cells + 1; }
  /// Every so many ranks one has a timeline.
  [[nodiscard]] Count ranks_per_trace() const noexcept { return (ranks - 1) / most_traced + 1; }

  void add_flow(Count from, Count to, const Volume& volume);
  /// Of other ranks of the same job, or of other windows.
  void merge(const Profile& other);

  [[nodiscard]] RankRow all_ranks() const noexcept;
  [[nodiscard]] WindowRow all_windows() const noexcept;

  Count ranks = 1;         ///< of the job
  Nanoseconds longest = 0; ///< of their times
  std::map<std::string, WindowRow> windows;
  std::map<Count, RankRow> rows;
  std::map<std::pair<Count, Count>, Volume> cells;     ///< by origin and target
  std::map<std::pair<std::string, Count>, Cost> locks; ///< by title and owner; the costliest
  std::vector<BusyRank> busiest;                       ///< the first first
  std::vector<Span> spans;
};

/// The entries of `map` with the most `weight`, the heaviest first. None has a weight of 0.
template <class Map, class Weight>
std::vector<const typename Map::value_type*> heaviest(const Map& map, std::size_t most,
                                                      Weight weight) {
  std::vector<const typename Map::value_type*> entries;
  for (const auto& entry : map) {
    if (weight(entry.second) != 0) {
      entries.push_back(&entry);
    }
  }
  std::stable_sort(entries.begin(), entries.end(), [&](const auto* one, const auto* other) {
    return weight(one->second) > weight(other->second);
  });
  entries.resize(std::min(most, entries.size()));
  return entries;
}

/// The costliest kind of call on one window.
struct Item {
  std::string title;
  CallKind kind = CallKind::flush;
  Cost cost;
};
Item costliest(const Profile& profile, bool idle_too);

} // namespace farside::profile
