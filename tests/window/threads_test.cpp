// Several threads in one window, with contexts and without. MPI runs at MPI_THREAD_SINGLE.

#include "support/fixture.hpp"

#include <unistd.h>

#include <csignal>
#include <latch>
#include <optional>
#include <thread>

namespace farside::test {
namespace {

constexpr std::size_t threads = 3;

FARSIDE_SUITE_ON_EVERY_MEMORY(Threads);

TEST_P(Threads, AddFlushAndSubtractOnOneWord) {
  const Exposed<std::int64_t> window{GetParam(), 1};
  in_threads(threads, [&](std::size_t /*thread*/) {
    for (int round = 0; round < 40; ++round) {
      window.accumulate(sum, 1, window.at(0));
      window.flush(0);
      window.accumulate(sum, -1, window.at(0));
      window.flush();
    }
  });
  window.fence();
  EXPECT_EQ(window.mine()[0], 0);
}

TEST_P(Threads, SeeTheirOwnDataAfterTheirOwnFlush) {
  constexpr std::size_t count = 3000;
  const Exposed window{GetParam(), threads * count};
  in_threads(threads, [&](std::size_t thread) {
    const Context context = runtime().context();
    // Two threads share the default context, and the third has its own.
    const View<Word> view = thread == 0 ? window.on(context) : View<Word>{window.raw()};
    for (int round = 0; round < 12; ++round) {
      const Words source = pattern(round, round % 2 == 0 ? count : 1);
      Words result(source.size());
      view.put(source, window.at(next_rank(), thread * count));
      view.flush(next_rank());
      view.get_async(result, window.at(next_rank(), thread * count)).wait();
      ASSERT_EQ(result, source);
    }
  });
}

TEST_P(Threads, TakeTurnsAtOneLockWhetherTheyDeferItOrNot) {
  constexpr std::size_t rounds = 20;
  const Exposed window{GetParam(), 1};
  in_threads(threads, [&](std::size_t thread) {
    for (std::size_t round = 0; round < rounds; ++round) {
      const Lock lock = window.raw().lock(next_rank(), {.deferred = thread != 0});
      std::this_thread::yield();
      window.put(window.get(window.at(next_rank())) + 1, window.at(next_rank()));
    }
  });
  window.fence();
  EXPECT_EQ(window.mine()[0], threads * rounds);
}

TEST(ThreadsLock, DoesNotWaitForTheDeferredLockOfAnother) {
  const auto window = Window<Word>::allocate(world(), 1);
  std::optional<Lock> contested;
  if (my_rank() == last_rank()) {
    contested.emplace(window.lock(last_rank()));
  }
  mpi_barrier();
  std::latch waiting{window.path(last_rank()) == Path::network ? 1 : 0};
  std::latch locked{1};
  std::jthread other;
  if (my_rank() == 0) {
    const Lock first = window.lock(last_rank() - 1, {.deferred = true});
    window.flush(last_rank() - 1);
    other = std::jthread{[&] {
      const Lock lock = window.lock(last_rank(), {.deferred = true});
      waiting.count_down(window.path(last_rank()) == Path::network ? 1 : 0);
      locked.wait();
      window.put(7, {last_rank(), 0});
    }};
    waiting.wait();
    const Lock second = window.lock(0);
    locked.count_down();
  }
  mpi_barrier();
  contested.reset();
  other = {};
  window.fence();
  EXPECT_EQ(window.get({last_rank(), 0}), 7U);
}

TEST_P(Threads, LeaveTheirContextsOperationsToAFence) {
  const Exposed window{GetParam(), 500};
  const Words ones(500, 1);
  in_threads(threads, [&](std::size_t thread) {
    const Context context = runtime().context();
    for (const int rank : all_ranks()) {
      window.on(context).accumulate(sum, ones, window.at(rank));
      window.on(context).accumulate(sum, 1, window.at(rank, thread));
    }
  });
  window.fence();
  Words expected(500, threads * as_size(rank_count()));
  std::fill_n(expected.begin(), threads, (threads + 1) * as_size(rank_count()));
  EXPECT_EQ(copy_of(window.mine()), expected);
}

TEST(Contexts, AreCompletedByAnUnlock) {
  const Exposed window{Memory::user, 1};
  const Context context = runtime().context();
  for (int round = 0; round < 10; ++round) {
    const Lock lock = window.lock(0);
    window.on(context).put(window.get({0, 0}) + 1, {0, 0});
  }
  window.fence();
  EXPECT_EQ(window.get({0, 0}), 10 * as_size(rank_count()));
}

TEST(Contexts, ShareResourcesBeyondTheLimit) {
  const Exposed window{Memory::user, 1};
  std::vector<Context> contexts;
  while (contexts.size() < runtime().settings().contexts + 2) {
    contexts.push_back(runtime().context());
    window.on(contexts.back()).accumulate(sum, 1, {next_rank(), 0});
  }
  for (const Context& context : contexts) {
    window.on(context).flush();
  }
  EXPECT_EQ(window.load({next_rank(), 0}), contexts.size());
}

TEST(Contexts, FlushWithoutWaitingForEachOther) {
  const Exposed window{Memory::user, 1};
  const int stopped = world().allgather(getpid()).back();
  const Context stuck = runtime().context();
  const Context lively = runtime().context();
  window.on(lively).accumulate(sum, 1, {1, 0});
  window.fence();
  alone([&] {
    stop_process(stopped);
    window.on(stuck).accumulate(sum, 1, {last_rank(), 0});
    stuck.progress();
    window.on(lively).accumulate(sum, 1, {1, 0});
    window.on(lively).flush();
    window.flush();
    kill(stopped, SIGCONT);
    EXPECT_EQ(window.on(stuck).load({last_rank(), 0}), 1U);
  });
}

TEST(ThreadTeams, MakeAndUseWindowsAtOnce) {
  const std::array teams{world().split(0), world().split(0), world().split(0, -my_rank())};
  in_threads(teams.size(), [&](std::size_t thread) {
    for (const Memory memory : {Memory::allocated, Memory::user, Memory::dynamic}) {
      const Exposed window{memory, 1, {}, teams.at(thread)};
      {
        const Lock lock = window.lock(0);
        window.accumulate(sum, thread + 1, window.at(0));
      }
      window.fence();
      EXPECT_EQ(window.load(window.at(0)), (thread + 1) * as_size(rank_count()));
    }
  });
}

TEST(ThreadLocks, OnDifferentRanksAreIndependent) {
  const Exposed window{Memory::user, 1};
  in_threads(as_size(rank_count()), [&](std::size_t thread) {
    const Location at{static_cast<int>(thread), 0};
    for (int round = 0; round < 8; ++round) {
      const Lock lock = window.lock(at.rank, {.deferred = round % 2 == 0});
      window.put(window.get(at) + 1, at);
    }
  });
  window.fence();
  EXPECT_EQ(window.mine()[0], 8 * as_size(rank_count()));
}

} // namespace
} // namespace farside::test
