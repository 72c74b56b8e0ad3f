// Ranks that stop, die, or lose their network. Run it with --mortal. A test that kills a rank ends
// MPI, and so has to be the last of its run.

#include "support/checks.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <thread>

namespace farside::test {
namespace {

constexpr auto peer_timeout = 2s;
constexpr int victim = 3;

/// One way to depend on the victim. The others run `wait`, which ends once it has run `arrive`.
struct Dependency {
  const char* name;
  std::function<void(Window<Word>&)> wait;
  std::function<void(Window<Word>&)> arrive = [](auto& /*window*/) {};
  bool mapped = false;
  bool functions = false;
};

/// Repeats an operation until the victim, which need not take part, has set the second word.
Dependency repeating(const char* name, const std::function<void(const Window<Word>&)>& operation,
                     bool mapped = false) {
  return {name,
          [operation](const Window<Word>& window) {
            do {
              operation(window);
              std::this_thread::sleep_for(1ms);
            } while (window.load({victim, 1}) == 0);
          },
          [](const Window<Word>& window) {
            window.swap(1, {victim, 1});
          },
          mapped};
}

constexpr std::size_t bulk = 100'000;

std::vector<Dependency> dependencies(const Runtime& runtime) {
  static const Words source(bulk);
  static constexpr std::array just_victim{victim};
  static constexpr std::array others{0, 1, 2};
  const auto put_and_flush = [](const auto& window) {
    window.put(source, {victim, 2});
    window.flush();
  };
  const auto fence = [](auto& window) { window.fence(); };
  const auto free = [](auto& window) { window.free(); };
  const auto barrier = [](auto& window) { window.team().barrier(); };
  const auto allocate = [](auto& window) { (void)RawWindow::allocate(window.team(), 8); };
  const auto allreduce = [](auto& window) {
    Words total(2000);
    window.team().allreduce(sum, total, total);
  };
  const auto tested_barrier = [](auto& window) {
    PendingBarrier pending = window.team().start_barrier();
    spin_until([&] { return pending.test(); });
  };
  const auto ask = [](Window<Word>& window) {
    window.call_async(std::ignore, victim, [] {}).wait();
  };
  const auto call_and_fence = [](Window<Word>& window) {
    window.call(0, [](Site<Word>& site) { site.call(victim, [] {}); });
    window.fence();
  };
  // The victim holds the locks of these two windows from the start.
  const auto unlock = [](auto& window) { window.unlock(0); };
  return {
      {"lock that it holds", [](auto& window) { (void)window.lock(0); }, unlock, true},
      {"deferred lock that it holds",
       [](auto& window) {
         Lock lock = window.lock(0, {LockMode::shared, true});
         window.accumulate(sum, 1, {0, 0});
         lock.unlock();
       },
       unlock},
      repeating("flush", put_and_flush),
      repeating("flush of mapped memory", put_and_flush, true),
      repeating("flush of a context", [=, context = runtime.context()](
                                          auto& window) { put_and_flush(window.on(context)); }),
      repeating("fetch",
                [](auto& window) {
                  window.fetch(sum, 1, {victim, 0});
                }),
      repeating("request",
                [](auto& window) {
                  Words result(bulk);
                  window.get_async(result, {victim, 2}).wait();
                }),
      repeating("polled request",
                [](auto& window) {
                  Word old = 0;
                  Request request = window.fetch_async(sum, 1, old, {victim, 0});
                  spin_until([&] { return request.test(); });
                }),
      repeating("lock on it",
                [](auto& window) { window.lock(victim, {LockMode::shared}).unlock(); }),
      repeating(
          "list",
          [](auto& window) {
            window.accumulate_async(sum, 1, std::vector<Location>{{0, 2}, {victim, 2}}).wait();
          }),
      {"fence", fence, fence, true},
      {"allreduce", allreduce, allreduce},
      {"tested barrier", tested_barrier, tested_barrier},
      {"function's result", ask, [](auto& /*window*/) {}, false, true},
      {"functions in a fence", call_and_fence, fence, true, true},
      {"free", free, free},
      {"barrier", barrier, barrier},
      {"allocation", allocate, allocate},
      {"start", [](auto& window) { window.start(just_victim); },
       [](auto& window) { window.post(others); }},
      {"wait",
       [](auto& window) {
         window.post(just_victim);
         window.wait();
       },
       [](auto& window) {
         window.start(others);
         window.complete();
       }},
      {"signal", [](auto& window) { window.wait_signal({}); },
       [](auto& window) {
         for (const int rank : others) {
           window.signal(rank, {});
         }
       }},
  };
}

/// Four ranks, and a window on a team of its own for each dependency.
class Victim : public testing::Test {
protected:
  explicit Victim(std::chrono::milliseconds timeout = peer_timeout)
      : runtime{MPI_COMM_WORLD, {.peer_timeout = timeout}} {}

  void SetUp() override {
    ASSERT_TRUE(runtime.network().starts_with(expected_network())) << runtime.network();
    for (const Dependency& dependency : all) {
      const Team team = runtime.world().split(0);
      const WindowOptions options{.name = dependency.name, .functions = dependency.functions};
      windows.push_back(dependency.mapped
                            ? Window<Word>::allocate(team, bulk + 2, options)
                            : Window<Word>::create(team, memory.emplace_back(bulk + 2), options));
      if (my_rank() == victim && windows.size() <= 2) {
        windows.back().lock(0).detach();
      }
    }
    runtime.world().barrier();
  }

  /// Collective. The ranks from `first` on stop here, until they are continued.
  void stop_ranks_from(int first) const {
    for (int rank = first; rank < rank_count(); ++rank) {
      if (my_rank() == rank) {
        (void)std::raise(SIGSTOP);
      } else if (my_rank() < first) {
        spin_until([&] { return is_stopped(pids[as_size(rank)]); });
      }
    }
  }

  /// Starts every wait at once, and has rank 0 run `meanwhile`. Returns how each ended.
  std::vector<std::optional<Error>> wait_in_every_way(const Work& meanwhile) {
    std::vector<std::optional<Error>> errors(all.size());
    in_threads(all.size() + 1, [&](std::size_t index) {
      if (index < all.size()) {
        const Dependency& dependency = all[index];
        errors[index] = error_of(
            [&] { (my_rank() == victim ? dependency.arrive : dependency.wait)(windows[index]); });
      } else if (my_rank() == 0) {
        meanwhile();
      }
    });
    return errors;
  }

  /// Collective. The victim stops while rank 0 runs `delay`, and no wait may fail for that.
  void expect_patience(const Work& delay) {
    mpi_barrier();
    stop_ranks_from(victim);
    const auto errors = wait_in_every_way([&] {
      delay();
      kill(pids[victim], SIGCONT);
    });
    for (std::size_t index = 0; index < all.size(); ++index) {
      const auto& error = errors[index];
      EXPECT_FALSE(error) << all[index].name << ": " << (error ? error->what() : "");
    }
  }

  /// Collective. The ranks from `first_lost` on stop, and rank 0 then does `harm` to them.
  void expect_errors_and_survival(int first_lost, const Work& harm) {
    const Team survivors = runtime.world().split(my_rank() < first_lost ? 0 : 1);
    const auto spanning = Window<Word>::create(runtime.world(), memory.emplace_back(1));
    const auto relaying = Window<Word>::allocate(runtime.world(), 1, {.functions = true});
    end_mpi();
    stop_ranks_from(first_lost);
    survivors.barrier(); // each has seen them stop before they are harmed
    const auto errors = wait_in_every_way([&] {
      std::this_thread::sleep_for(100ms);
      harm();
    });
    const auto expect_blame = [&](const std::optional<Error>& error, const char* name) {
      ASSERT_TRUE(error.has_value()) << name;
      EXPECT_EQ(error->code(), ErrorCode::peer_failed) << name << ": " << error->what();
      EXPECT_GE(error->rank(), first_lost) << name << ": " << error->what();
      EXPECT_TRUE(contains(error->what(), {"rank " + std::to_string(error->rank())})) << name;
    };
    for (std::size_t index = 0; index < all.size(); ++index) {
      expect_blame(errors[index], all[index].name);
    }
    expect_blame(error_of([&] { (void)windows[0].lock(0); }), "a poisoned lock");
    survivors.barrier(); // so rank 0 knows of the loss when this function runs
    const auto relay = [](Site<Word>& site) { site.call(victim, [] {}); };
    expect_blame(error_of([&] { relaying.call_async(std::ignore, 0, relay).wait(); }),
                 "a function that calls on");

    // The survivors go on, in an old window and in a new one.
    {
      const auto fresh = Window<Word>::allocate(survivors, 1);
      for (int rank = 0; rank < first_lost; ++rank) {
        const Lock lock = spanning.lock(rank);
        spanning.put(spanning.get({rank, 0}) + 1, {rank, 0});
        fresh.accumulate(sum, 1, {rank, 0});
      }
      fresh.fence();
      EXPECT_EQ(fresh.local()[0], as_size(first_lost));
      EXPECT_EQ(spanning.local()[0], as_size(first_lost));
    }
    expect_blame(error_of([&] { runtime.shutdown(); }), "shutdown");
  }

  const CapturedStderr quiet;
  std::deque<Words> memory;
  Runtime runtime;
  const std::vector<int> pids = runtime.world().allgather(getpid());
  const std::vector<Dependency> all = dependencies(runtime);
  std::vector<Window<Word>> windows;
};

class VictimWithoutTimeout : public Victim {
protected:
  VictimWithoutTimeout() : Victim{0s} {}
};

void shell(const char* command) { EXPECT_EQ(std::system(command), 0); }

TEST_F(Victim, ThatIsOnlyStoppedIsWaitedFor) {
  expect_patience([] { std::this_thread::sleep_for(peer_timeout + 1s); });
}

TEST_F(Victim, ThatIsKilledEndsEveryWait) {
  expect_errors_and_survival(victim, [&] { kill(pids[victim], SIGKILL); });
}

TEST(Arbiter, IsNotNeededByTheWritersThatOutliveIt) {
  const CapturedStderr quiet;
  Runtime runtime{MPI_COMM_WORLD, {.peer_timeout = peer_timeout}};
  const Team survivors = runtime.world().split(my_rank() == 0 ? 0 : 1);
  auto window = Window<Word>::allocate(runtime.world(), 1, {.favors_lock_all = true});
  const auto orphaned = Window<Word>::allocate(runtime.world(), 1, {.favors_lock_all = true});
  std::optional<Lock> all{window.lock_all({.at_once = true})}; // so that no node has a permit
  if (my_rank() == 0) {
    orphaned.lock_all({.at_once = true}).detach();
  }
  if (my_rank() != 1) {
    all.reset();
  }
  end_mpi();
  runtime.world().barrier();
  if (my_rank() == 0) {
    std::this_thread::sleep_for(100ms);
    (void)std::raise(SIGKILL);
  }
  EXPECT_TRUE(blames(0, ErrorCode::peer_failed, [&] { orphaned.wait_signal({.from = 0}); }));
  if (my_rank() == 1) { // its lock-all still holds
    std::this_thread::sleep_for(300ms);
    EXPECT_EQ(window.load({victim, 0}), 0U);
    all.reset();
  }
  {
    const Lock lock = window.lock(victim);
    window.put(window.get({victim, 0}) + 1, {victim, 0});
  }
  survivors.barrier();
  EXPECT_EQ(window.load({victim, 0}), 3U);
  if (runtime.world().node_count() == 1) {
    EXPECT_TRUE(blames(0, ErrorCode::peer_failed, [&] { (void)orphaned.lock(1); }, {"poisoned"}));
  } else {
    EXPECT_TRUE(blames(0, ErrorCode::peer_failed, [&] { (void)window.lock_all({true}); }));
  }
  survivors.barrier();
}

TEST(CardLock, TellsWhatADeadRankHeldFromWhatItOnlyWaitedFor) {
  const CapturedStderr quiet;
  Runtime runtime{MPI_COMM_WORLD, {.peer_timeout = peer_timeout}};
  ASSERT_GE(runtime.offload(), Offload::atomics);
  const Team survivors = runtime.world().split(my_rank() == victim ? 0 : 1);
  const auto make = [&] { return Window<Word>::allocate(runtime.world(), 1); };
  const auto read = make();
  const auto written = make();
  const auto all_held = make();
  const auto awaited = make();
  std::optional<Lock> held;
  if (my_rank() == 0) {
    held.emplace(awaited.lock(1, {LockMode::shared}));
  } else if (my_rank() == victim) {
    read.lock(1, {LockMode::shared}).detach();
    written.lock(1).detach();
    all_held.lock_all({.at_once = true}).detach();
  }
  end_mpi();
  runtime.world().barrier();
  if (my_rank() == victim) { // dies with the first ticket
    const std::jthread killer{[] {
      std::this_thread::sleep_for(300ms);
      (void)std::raise(SIGKILL);
    }};
    (void)awaited.lock(1);
  }
  EXPECT_TRUE(blames(victim, ErrorCode::peer_failed, [&] { read.wait_signal({.from = victim}); }));
  const Phrases poisoned{"poisoned"};
  EXPECT_TRUE(blames(
      victim, ErrorCode::peer_failed, [&] { (void)read.lock(1); }, poisoned));
  EXPECT_TRUE(blames(
      victim, ErrorCode::peer_failed, [&] { (void)written.lock(1); }, poisoned));
  EXPECT_TRUE(blames(
      victim, ErrorCode::peer_failed, [&] { (void)all_held.lock(1); }, poisoned));
  if (my_rank() != 0) { // behind the dead rank's ticket, while rank 0 reads and waits for us
    awaited.lock(1, {LockMode::shared}).unlock();
  }
  survivors.barrier();
  if (my_rank() == 0) { // a reader that lives is waited for, however long
    std::this_thread::sleep_for(1500ms);
    held.reset();
  }
  {
    const Lock lock = awaited.lock(1);
    awaited.put(awaited.get({1, 0}) + 1, {1, 0});
  }
  survivors.barrier();
  EXPECT_EQ(awaited.get({1, 0}), 3U);
  survivors.barrier();
}

TEST_F(Victim, WhoseHostIsCutOffEndsEveryWait) {
  expect_errors_and_survival(2, [&] { shell("\"$TEST_HOSTS\" --cut 2"); });
  if (my_rank() == 0) {
    shell("\"$TEST_HOSTS\" --mend 2");
    kill(pids[2], SIGKILL);
    kill(pids[3], SIGKILL);
  }
}

TEST_F(VictimWithoutTimeout, IsWaitedForUntilItsHostIsBack) {
  expect_patience([] {
    std::this_thread::sleep_for(200ms); // until the watches are set up
    shell("\"$TEST_HOSTS\" --cut 2 && sleep 3 && \"$TEST_HOSTS\" --mend 2");
  });
}

// For leftovers.sh.
TEST_F(Victim, IsEveryRank) {
  std::vector<Word, Allocator<Word>> library_memory(bulk);
  const auto window = Window<Word>::create(runtime.world(), library_memory);
  end_mpi();
  window.accumulate(sum, library_memory, {next_rank(), 0});
  window.fence();
  (void)error_of([&] { runtime.world().barrier(); });
  std::puts("dying");
  (void)std::fflush(stdout);
  (void)std::raise(SIGKILL);
}

} // namespace
} // namespace farside::test
