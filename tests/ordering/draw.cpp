// Draws programs. Accesses crowd on a few cells, and get only as much synchronisation as the model
// demands, so that most of them depend on a single rule.

#include "ordering/model.hpp"
#include "ordering/program.hpp"

#include <algorithm>
#include <initializer_list>
#include <numeric>
#include <random>

namespace farside::test::ordering {
namespace {

/// Larger atomics take the same path, and only cost time.
constexpr std::size_t most_atomic_words = 16384;

/// Unlike the standard's distributions, it gives the same numbers with every library.
class Dice {
public:
  explicit Dice(std::uint64_t seed) : engine_{seed} {}
  std::size_t below(std::size_t bound) { return engine_() % bound; }
  bool one_in(std::size_t count) { return below(count) == 0; }
  template <class T> T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

private:
  std::mt19937_64 engine_;
};

/// Each script leaves some features out. With all of them at once, something would nearly always
/// complete an access before the next, and long chains that rest on `order` would be rare.
struct Habits {
  explicit Habits(Dice& dice)
      : atomics{dice.one_in(2)}, requests{dice.one_in(2)}, signals{dice.one_in(2)},
        flushes{dice.one_in(2)}, counts{dice.one_in(2)}, strays{dice.one_in(2)},
        eager_locks{dice.one_in(2)}, orders_early{dice.one_in(2)},
        longest_run{dice.pick<std::size_t>({1, 3})}, context{dice.one_in(5) ? 1U : 0U},
        hot_cell{dice.pick<std::size_t>({0, 3, 6})} {}

  bool atomics;
  bool requests;
  bool signals;
  bool flushes; ///< where `order` would do
  bool counts;
  bool strays; ///< to other targets and contexts
  bool eager_locks;
  bool orders_early;       ///< right after an access, and not only just before its rival
  std::size_t longest_run; ///< of steps between two calls on locks
  std::size_t context;
  std::size_t hot_cell;
};

/// Writes one rank's script for one round.
class Author {
public:
  Author(Dice& dice, const Program& program, Model& model, int ranks, int focus)
      : dice_{dice}, program_{program}, model_{model}, ranks_{ranks}, focus_{focus}, habits_{dice} {
  }

  /// Holds a lock while the others start, so that theirs have to wait.
  void obstruct() {
    const bool exclusive = !dice_.one_in(4);
    model_.add(LockOne{focus_, {.mode = exclusive ? LockMode::exclusive : LockMode::shared}});
    model_.add(Count{focus_, exclusive});
    model_.add(Meet{});
    model_.add(Pause{});
    model_.add(Unlock{});
  }

  void work() {
    for (std::size_t left = dice_.below(12); left > 0; --left) {
      if (dice_.one_in(2)) {
        some_steps();
      } else {
        locked_steps();
      }
    }
  }

private:
  Route route() {
    return {habits_.strays && dice_.one_in(4) ? static_cast<int>(dice_.below(as_size(ranks_)))
                                              : focus_,
            habits_.strays && dice_.one_in(4) ? dice_.below(context_count) : habits_.context};
  }
  [[nodiscard]] bool may_signal(Route to) const {
    return habits_.signals && !model_.has_signalled(to.target);
  }
  Completion completion() { return dice_.pick({Completion::local, Completion::remote}); }

  /// A rank holds one lock at a time, so no program deadlocks.
  void locked_steps() {
    const int target = route().target;
    bool exclusive = false;
    if (habits_.eager_locks && dice_.one_in(3)) {
      model_.add(LockAll{.at_once = dice_.one_in(2)});
    } else {
      exclusive = !dice_.one_in(3);
      model_.add(LockOne{target,
                         {.mode = exclusive ? LockMode::exclusive : LockMode::shared,
                          .deferred = !habits_.eager_locks || dice_.one_in(2)}});
    }
    const bool counts = habits_.counts && dice_.one_in(2);
    if (!counts || dice_.one_in(2)) {
      some_steps();
    }
    if (counts) {
      model_.add(Count{target, exclusive});
      some_steps();
    }
    model_.add(Unlock{});
  }

  void some_steps() {
    for (std::size_t left = 1 + dice_.below(habits_.longest_run); left > 0; --left) {
      const Route to = route();
      if (dice_.one_in(20)) {
        model_.add(Order{to});
      } else if (habits_.flushes && dice_.one_in(10)) {
        model_.add(Flush{to, completion(), dice_.one_in(2)});
      } else if (may_signal(to) && dice_.one_in(10)) {
        model_.add(Notify{to});
      } else {
        access(to);
      }
    }
  }

  void access(Route to) {
    Access access{.route = to, .first = habits_.hot_cell, .last = habits_.hot_cell};
    if (dice_.one_in(8)) {
      access.first = access.last = dice_.below(cell_count);
    } else if (dice_.one_in(2)) {
      access.first = dice_.below(habits_.hot_cell + 1);
      access.last += dice_.below(cell_count - habits_.hot_cell);
    }
    const std::size_t words = program_.words(access);
    access.kind = dice_.pick({Kind::put, Kind::get});
    if (habits_.atomics && words <= most_atomic_words && dice_.one_in(2)) {
      access.kind = dice_.pick(
          {Kind::add, Kind::add, Kind::fetch_add, words == 1 ? Kind::compare_swap : Kind::swap});
    }
    access.operand = access.adds() ? 1 + dice_.below(999) : 1'000'000 * (1 + dice_.below(999'999));
    if (habits_.requests && dice_.one_in(3)) {
      access.request = completion();
    }
    access.signals = may_signal(to) && dice_.one_in(6);
    while (const auto rival = model_.rival_of(access)) {
      separate(*rival, access);
    }
    model_.add(access);
    if (habits_.orders_early) {
      model_.add(Order{to});
    }
  }

  /// Adds a step that may put the access of `line` before `later`. The model decides if it does.
  void separate(std::size_t line, const Access& later) {
    const Access& earlier = model_.access_at(line);
    if (earlier.request && dice_.one_in(2)) {
      model_.add(Wait{line});
    } else if (earlier.route == later.route && (!habits_.flushes || dice_.one_in(3))) {
      model_.add(Order{earlier.route});
    } else {
      model_.add(Flush{earlier.route, completion(), dice_.one_in(4)});
    }
  }

  Dice& dice_;
  const Program& program_;
  Model& model_;
  int ranks_;
  int focus_; // the target of most steps
  Habits habits_;
};

Round draw_round(Dice& dice, const Program& program, std::vector<SegmentValues> segments) {
  const auto ranks = static_cast<int>(segments.size());
  const auto focus = static_cast<int>(dice.below(segments.size()));
  const int obstructor = dice.one_in(2) ? static_cast<int>(dice.below(segments.size())) : -1;
  std::vector<Model> models;
  for (int rank = 0; rank < ranks; ++rank) {
    Model& model = models.emplace_back(rank, segments);
    Author author{dice, program, model, ranks, focus};
    if (rank == obstructor) {
      author.obstruct();
    } else {
      model.add(Meet{});
    }
    if (rank != focus || dice.one_in(3)) { // an idle target sees a signal as soon as it comes
      author.work();
    }
  }
  Round round;
  for (int rank = 0; rank < ranks; ++rank) {
    Script& script = round.scripts.emplace_back(models[as_size(rank)].script());
    for (int origin = 0; origin < ranks; ++origin) {
      if (const Model& model = models[as_size(origin)]; model.has_signalled(rank)) {
        script.push_back({Watch{origin, model.cells_vouched_for(rank)}});
      }
    }
  }
  round.after = segments;
  return round;
}

} // namespace

Program draw_program(std::uint64_t seed, int ranks) {
  Dice dice{seed};
  Program program;
  program.memory = dice.pick({Memory::allocated, Memory::user, Memory::library, Memory::dynamic});
  // The largest is more than a socket takes at once, so that a transfer is a while in flight.
  const auto bulk = dice.pick<std::size_t>({512, 4096, 4096, 12'000, 65'536, 524'288});
  const std::size_t rounds = std::clamp<std::size_t>(262'144 / bulk, 1, 16);
  const std::array<std::size_t, cell_count> words{1, 6, 120, 1, 1024, bulk, 1};
  std::partial_sum(words.begin(), words.end(), program.bounds.begin() + 1);

  std::vector<SegmentValues> segments(as_size(ranks), {std::vector<CellValues>(as_size(ranks))});
  while (program.rounds.size() < rounds) {
    program.rounds.push_back(draw_round(dice, program, segments));
    segments = program.rounds.back().after;
  }
  return program;
}

} // namespace farside::test::ordering
