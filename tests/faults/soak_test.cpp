// Random mixed work from several threads of every rank, then cycles of start-up and shutdown, with
// exact totals throughout. scripts/soak runs it, and sets TEST_SECONDS, TEST_CYCLES and TEST_SEED.

#include "support/checks.hpp"

#include <atomic>
#include <cstdio>
#include <numeric>
#include <random>

namespace farside::test {
namespace {

constexpr std::size_t threads = 3;
constexpr std::size_t counters = 2048;
constexpr std::size_t slot_size = 4096;

/// A segment: counters that all add to, a word under the lock, and a slot for each thread.
constexpr std::size_t guarded = counters;
std::size_t slot_of(std::size_t thread) {
  return guarded + 1 + (as_size(my_rank()) * threads + thread) * slot_size;
}

/// One thread's share of a round. Returns what it has added to the words of all ranks.
Word work(const Runtime& runtime, const Window<Word>& window, std::size_t thread, Word seed) {
  std::mt19937_64 random{seed * 1000 + as_size(my_rank()) * threads + thread};
  const Context context = runtime.context();
  const View<Word> view = random() % 2 == 0 ? window.on(context) : View<Word>{window.raw()};
  static const Words ones(counters, 1);
  Word added = 0;
  for (int step = 0; step < 200; ++step) {
    const auto rank = static_cast<int>(random() % as_size(rank_count()));
    const std::size_t count = 1 + random() % (counters / 2);
    switch (random() % 7) {
    case 0: view.accumulate(sum, count, {rank, count}); break;
    case 1: view.fetch(sum, count, {rank, count}); break;
    case 2:
      view.accumulate_async(sum, std::span{ones}.first(count), {rank, count}).release();
      break;
    case 3:
      view.accumulate(sum, std::span{ones}.first(count), {rank, 0},
                      {.target = Layout::strided<Word>(1, {{count, 2}})});
      break;
    case 4:
      for (Word guess = 0, old = 1; old != guess;) {
        guess = old;
        old = view.compare_swap(guess, guess + count, {rank, count});
      }
      break;
    case 5: {
      // A rank holds a target's lock once, so each target belongs to one thread.
      if (as_size(rank) % threads != thread) {
        continue;
      }
      const Lock lock = window.lock(rank, {.deferred = count % 2 == 0});
      window.put(window.get({rank, guarded}) + count, {rank, guarded});
      break;
    }
    default: {
      const Words source = pattern(step, 4 * count);
      Words result(source.size());
      view.put(source, {rank, slot_of(thread)});
      view.flush(rank);
      view.get_async(result, {rank, slot_of(thread)}).wait();
      EXPECT_EQ(result, source);
      continue;
    }
    }
    added += count;
  }
  return added;
}

/// Collective. A new window, the work of all threads on it, and the check of the totals.
void round(const Runtime& runtime, Word seed, std::size_t active_threads) {
  SCOPED_TRACE("seed " + std::to_string(seed));
  set_time_limit(120s);
  const Team team = runtime.world();
  const std::size_t size = guarded + 1 + as_size(team.size()) * threads * slot_size;
  Words memory(size);
  const auto window =
      seed % 2 == 0 ? Window<Word>::allocate(team, size) : Window<Word>::create(team, memory);
  std::atomic<Word> added = 0;
  in_threads(active_threads,
             [&](std::size_t thread) { added += work(runtime, window, thread, seed); });
  window.fence();
  const Word found =
      std::accumulate(window.local().begin(), window.local().begin() + guarded + 1, Word{0});
  ASSERT_EQ(mpi_sum(static_cast<long long>(found)), mpi_sum(static_cast<long long>(added)));
}

bool all_is_well() { return mpi_sum(testing::Test::HasFailure() ? 1 : 0) == 0; }

TEST(Soak, MixedWorkKeepsExactTotals) {
  const Runtime runtime{MPI_COMM_WORLD};
  const auto end = std::chrono::steady_clock::now() +
                   std::chrono::seconds{number_from_environment("TEST_SECONDS", 1)};
  const Word first = number_from_environment("TEST_SEED", 0);
  Word seed = first;
  do {
    round(runtime, seed++, threads);
  } while (all_is_well() && mpi_sum(std::chrono::steady_clock::now() > end ? 1 : 0) == 0);
  if (my_rank() == 0) {
    std::printf("%lu rounds over %s\n", seed - first, runtime.network().c_str());
  }
}

TEST(Soak, StartAndShutdownLeaveNothingBehind) {
  round(Runtime{MPI_COMM_WORLD}, 0, 1);
  const Resources before = Resources::now();
  const std::size_t cycles = number_from_environment("TEST_CYCLES", 2);
  for (std::size_t cycle = 0; cycle < cycles && all_is_well(); ++cycle) {
    round(Runtime{MPI_COMM_WORLD}, cycle, cycle % 2); // half of them contact nobody
    EXPECT_EQ(Resources::now(), before) << "after cycle " << cycle;
  }
}

} // namespace
} // namespace farside::test
