#pragma once

// A random program: rounds between fences, in which every rank follows a script.
//
// A segment has one region for each origin, and then a counter that the segment's lock guards. A
// region is cut into cells, and an access covers whole cells. Word i of a cell holds i plus the
// cell's value, so that one number describes a cell and a misplaced word still shows.

#include "support/fixture.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <set>
#include <variant>
#include <vector>

namespace farside::test::ordering {

inline constexpr std::size_t cell_count = 7;
inline constexpr std::size_t context_count = 2; // the default one is 0
using CellValues = std::array<Word, cell_count>;

enum class Kind : std::uint8_t { put, get, add, fetch_add, swap, compare_swap };

/// Where a call goes.
struct Route {
  int target = 0;
  std::size_t context = 0;
  friend bool operator==(const Route&, const Route&) = default;
};

struct Access {
  Kind kind = Kind::put;
  Route route;
  std::size_t first = 0; ///< cells
  std::size_t last = 0;
  Word operand = 0;
  std::optional<Completion> request = std::nullopt;
  bool signals = false;
  /// From the model: what a read may see in each cell.
  std::array<std::set<Word>, cell_count> allowed = {};

  [[nodiscard]] bool reads() const { return kind != Kind::put && kind != Kind::add; }
  [[nodiscard]] bool writes() const { return kind != Kind::get; }
  [[nodiscard]] bool adds() const { return kind == Kind::add || kind == Kind::fetch_add; }
  [[nodiscard]] bool is_atomic() const { return kind != Kind::put && kind != Kind::get; }
  [[nodiscard]] bool covers(std::size_t cell) const { return first <= cell && cell <= last; }
};

struct Order {
  Route route;
};
struct Flush {
  Route route;
  Completion completion = Completion::remote;
  bool all_targets = false;
};
struct Wait {
  std::size_t line = 0; ///< of the access whose request it is
};
struct Notify {
  Route route;
};
/// Waits for a signal, and then loads the cells that it vouches for.
struct Watch {
  int origin = 0;
  std::vector<std::size_t> cells;
};
struct LockOne {
  int target = 0;
  LockOptions options;
};
struct LockAll {
  bool at_once = false;
};
struct Unlock {};
/// Reads the counter under its lock. With `raises`, makes it odd, and even again at the unlock:
/// whoever reads an odd number has got past a lock that is held.
struct Count {
  int target = 0;
  bool raises = false;
};
struct Meet {};
struct Pause {};

using Step = std::variant<Access, Order, Flush, Wait, Notify, Watch, LockOne, LockAll, Unlock,
                          Count, Meet, Pause>;

struct Line {
  Step step;
  /// From the model: the lines whose accesses are locally complete once this one returns.
  std::vector<std::size_t> completes = {};
};
using Script = std::vector<Line>;

/// What the model says of a segment at a fence.
struct SegmentValues {
  std::vector<CellValues> regions; ///< by origin
  Word counter = 0;
};

struct Round {
  std::vector<Script> scripts;      ///< by rank
  std::vector<SegmentValues> after; ///< by rank
};

struct Program {
  Memory memory = Memory::allocated;
  /// The word at which each cell of a region starts, and the region's end.
  std::array<std::size_t, cell_count + 1> bounds = {};
  std::vector<Round> rounds;

  [[nodiscard]] std::size_t words(const Access& access) const {
    return bounds[access.last + 1] - bounds[access.first];
  }
};

/// The same on every rank and machine. It has no race but between additions, and no deadlock.
Program draw_program(std::uint64_t seed, int ranks);

void print(std::ostream& out, const Program& program, const Round& round);

template <class... Cases> struct Overloaded : Cases... { using Cases::operator()...; };
template <class... Cases> Overloaded(Cases...) -> Overloaded<Cases...>;

} // namespace farside::test::ordering
