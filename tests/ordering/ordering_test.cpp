// Runs random programs, and compares every read and every segment with the model.

#include "ordering/program.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <span>
#include <sstream>
#include <string>
#include <thread>
#include <utility>

namespace farside::test::ordering {
namespace {

constexpr Word poison = 0xdead'0000'0000'0000;

/// This rank's part in a program.
class Player {
public:
  Player(const Program& program, const Context& context)
      : program_{program}, window_{program.memory, counter_index() + 1}, views_{window_.raw(),
                                                                                window_.raw().on(
                                                                                    context)},
        signals_seen_(as_size(rank_count())) {
    for (int origin = 0; origin < rank_count(); ++origin) {
      std::iota(region(origin).begin(), region(origin).end(), Word{0});
    }
    window_.fence();
  }

  /// Collective. Returns what was wrong on this rank, a line for each.
  std::string play(const Round& round) {
    round_ = &round;
    for (line_ = 0; line_ < script().size(); ++line_) {
      std::visit([&](const auto& step) { take(step); }, script()[line_].step);
      for (const std::size_t line : script()[line_].completes) {
        finish(line);
      }
    }
    window_.fence();
    for (const auto& entry : started_) {
      finish(entry.first);
    }
    started_.clear();
    check_segment();
    window_.sync(); // the ranks meet through MPI next, which orders nothing with our server
    return std::exchange(complaints_, {}).str();
  }

private:
  struct Started {
    Words source;
    Words result;
    Word expected = 0;
    Request request;
    bool finished = false;
  };

  [[nodiscard]] const Script& script() const { return round_->scripts[as_size(my_rank())]; }
  [[nodiscard]] std::size_t region_words() const { return program_.bounds.back(); }
  [[nodiscard]] std::size_t counter_index() const { return as_size(rank_count()) * region_words(); }
  [[nodiscard]] std::span<Word> region(int origin) const {
    return window_.mine().subspan(as_size(origin) * region_words(), region_words());
  }
  [[nodiscard]] const RawView& view(Route route) const { return views_.at(route.context); }
  static Signal my_signal() { return {.slot = as_size(my_rank())}; }

  Operation prepare(const Access& access, Started& started) const {
    const std::size_t begin = program_.bounds[access.first];
    const std::size_t words = program_.words(access);
    if (access.writes()) {
      started.source.assign(words, access.operand);
    }
    if (!access.adds()) {
      std::iota(started.source.begin(), started.source.end(), begin + access.operand);
    }
    started.result.assign(access.reads() ? words : 0, poison);
    started.expected = begin + *access.allowed[access.first].begin();

    constexpr std::array actions{Action::put,
                                 Action::get,
                                 Action::accumulate,
                                 Action::get_accumulate,
                                 Action::get_accumulate,
                                 Action::compare_swap};
    const Location at =
        window_.at(access.route.target, as_size(my_rank()) * region_words() + begin);
    return {.action = actions.at(static_cast<std::size_t>(access.kind)),
            .target = {at.rank, at.index * sizeof(Word)},
            .bytes = words * sizeof(Word),
            .source = started.source.data(),
            .result = started.result.data(),
            .expected = &started.expected,
            .type = ElementType::uint64,
            .op = access.adds() ? Op::sum : Op::replace,
            .signal = access.signals ? std::optional{my_signal()} : std::nullopt};
  }

  void take(const Access& access) {
    Started& started = started_[line_];
    const Operation it = prepare(access, started);
    const RawView& through = view(access.route);
    const std::size_t words = program_.words(access);
    if (access.request) {
      started.request = through.issue_async(it, *access.request);
    } else if (access.signals) {
      through.issue(it);
    } else if (it.action == Action::put) { // the short calls have fast paths of their own
      through.put(it.source, it.bytes, it.target);
    } else if (it.action == Action::get) {
      through.get(it.result, it.bytes, it.target);
    } else if (it.action == Action::accumulate) {
      through.accumulate(it.op, it.type, it.source, words, it.target);
    } else if (it.action == Action::get_accumulate) {
      through.get_accumulate(it.op, it.type, it.source, it.result, words, it.target);
    } else {
      through.start_compare_swap(it.type, it.expected, it.source, it.result, it.target);
    }
    if (it.bytes <= copied_source_bytes) {
      std::fill(started.source.begin(), started.source.end(), poison);
    }
  }

  void take(const Order& order) const { view(order.route).order(order.route.target); }
  void take(const Wait& wait) { started_.at(wait.line).request.wait(); }
  void take(const Notify& to) const { view(to.route).signal(to.route.target, my_signal()); }
  void take(const LockOne& lock) { lock_.emplace(window_.lock(lock.target, lock.options)); }
  void take(const LockAll& lock) { lock_.emplace(window_.lock_all({.at_once = lock.at_once})); }
  static void take(Meet /*step*/) { mpi_barrier(); }
  static void take(Pause /*step*/) { std::this_thread::sleep_for(2ms); }

  void take(const Flush& flush) const {
    const RawView& through = view(flush.route);
    if (flush.completion == Completion::local) {
      flush.all_targets ? through.flush_local() : through.flush_local(flush.route.target);
    } else {
      flush.all_targets ? through.flush() : through.flush(flush.route.target);
    }
  }

  void take(const Watch& watch) {
    const std::size_t slot = as_size(watch.origin);
    window_.wait_signal({.slot = slot, .value = ++signals_seen_[slot], .from = watch.origin});
    for (const std::size_t cell : watch.cells) {
      check_own_cell("after the signal", watch.origin, cell);
    }
  }

  void take(const Count& count) {
    const Location at = window_.at(count.target, counter_index());
    const Word seen = window_.get(at);
    Word& least = least_counts_[count.target];
    const Word most = round_->after[as_size(count.target)].counter - (count.raises ? 2 : 0);
    if (seen % 2 != 0 || seen < least || seen > most) {
      complaints_ << "line " << line_ << ": the counter is " << seen << ", not an even number from "
                  << least << " to " << most << '\n';
    }
    least = seen + (count.raises ? 2 : 0);
    if (count.raises) {
      window_.put(seen + 1, at);
      window_.flush(count.target);
      raised_ = count.target;
    }
  }

  void take(Unlock /*step*/) {
    if (const auto target = std::exchange(raised_, std::nullopt)) {
      window_.put(least_counts_[*target], window_.at(*target, counter_index()));
    }
    if (lock_) {
      lock_->unlock();
    }
  }

  /// The access is locally complete: its result must be right, and its source may be spoilt.
  void finish(std::size_t line) {
    Started& started = started_.at(line);
    if (std::exchange(started.finished, true)) {
      return;
    }
    std::fill(started.source.begin(), started.source.end(), poison);
    const auto& access = std::get<Access>(script()[line].step);
    for (std::size_t cell = access.first; access.reads() && cell <= access.last; ++cell) {
      check_cell("the result of line " + std::to_string(line), cell,
                 &started.result[program_.bounds[cell] - program_.bounds[access.first]],
                 access.allowed[cell]);
    }
  }

  void check_cell(const std::string& what, std::size_t cell, const Word* words,
                  const std::set<Word>& allowed) {
    const std::size_t begin = program_.bounds[cell];
    Word good = *allowed.begin();
    for (std::size_t index = begin; index < program_.bounds[cell + 1]; ++index) {
      const Word value = words[index - begin] - index;
      if (value != good && !allowed.contains(value)) {
        complaints_ << what << ": cell " << cell << " has " << value << " in word " << index - begin
                    << ", not one of " << testing::PrintToString(allowed) << '\n';
        return;
      }
      good = value;
    }
  }

  void check_own_cell(const std::string& when, int origin, std::size_t cell) {
    check_cell(when + ", the region of origin " + std::to_string(origin), cell,
               &region(origin)[program_.bounds[cell]],
               {round_->after[as_size(my_rank())].regions[as_size(origin)][cell]});
  }

  void check_segment() {
    for (int origin = 0; origin < rank_count(); ++origin) {
      for (std::size_t cell = 0; cell < cell_count; ++cell) {
        check_own_cell("after the fence", origin, cell);
      }
    }
    const Word counter = window_.mine()[counter_index()];
    if (const Word right = round_->after[as_size(my_rank())].counter; counter != right) {
      complaints_ << "after the fence, the counter is " << counter << ", not " << right << '\n';
    }
  }

  const Program& program_;
  std::map<std::size_t, Started> started_; // by line; it outlives the window that uses its buffers
  Exposed<Word> window_;
  std::array<RawView, context_count> views_;
  std::vector<Word> signals_seen_; // by origin
  std::map<int, Word> least_counts_;
  std::optional<Lock> lock_;
  std::optional<int> raised_; // the rank whose counter this one has made odd
  const Round* round_ = nullptr;
  std::size_t line_ = 0;
  std::ostringstream complaints_;
};

void run_program(std::uint64_t seed, const Context& context) {
  SCOPED_TRACE("TEST_SEED=" + std::to_string(seed) + " TEST_PROGRAMS=1");
  const Program program = draw_program(seed, rank_count());
  Player player{program, context};
  for (std::size_t number = 0; number < program.rounds.size(); ++number) {
    std::string complaints;
    const auto error = error_of([&] { complaints = player.play(program.rounds[number]); });
    if (error || !complaints.empty()) {
      std::ostringstream scripts;
      print(scripts, program, program.rounds[number]);
      ADD_FAILURE() << "Round " << number << ", on " << program.memory << " memory:\n"
                    << (error ? error->what() : complaints) << '\n'
                    << scripts.str();
    }
    ASSERT_FALSE(error);
    if (mpi_sum(complaints.empty() ? 0 : 1) != 0) {
      return;
    }
  }
}

TEST(Ordering, RandomProgramsKeepToTheMemoryModel) {
  const std::size_t first = number_from_environment("TEST_SEED", 1);
  const std::size_t count =
      number_from_environment("TEST_PROGRAMS", number_from_environment("TEST_USUAL_PROGRAMS", 12));
  const Context context = runtime().context();
  const Stats traffic = traffic_of(runtime(), [&] {
    for (std::size_t seed = first; seed < first + count && !HasFatalFailure(); ++seed) {
      set_time_limit(60s);
      run_program(seed, context);
    }
  });

  // Most rules are at stake only where batches and native transfers share a stream.
  const auto all_ranks_sum = [](Traffic kind) {
    return mpi_sum(static_cast<long long>(kind.operations));
  };
  const Settings& settings = runtime().settings();
  if (world().node_count() > 1) {
    EXPECT_EQ(all_ranks_sum(traffic.network_batched) > 0, !nic_does_all_atomics());
    EXPECT_EQ(all_ranks_sum(traffic.network_native) > 0,
              settings.transfer != TransferMode::batched &&
                  settings.ofi_mode != OfiMode::two_sided);
  }
}

} // namespace
} // namespace farside::test::ordering
