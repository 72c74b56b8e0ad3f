// The lock-all that holds every lock at once.

#include "support/fixture.hpp"

#include <thread>

namespace farside::test {
namespace {

constexpr LockAllOptions at_once{.at_once = true};

/// Whether the window favours it, which decides whether nodes start with a permit.
class AllAtOnce : public testing::TestWithParam<bool> {
protected:
  /// Time for another rank to start waiting. No result depends on whether it was enough.
  static void let_others_wait() { std::this_thread::sleep_for(20ms); }

  const Exposed<> window{Memory::allocated, 1, {.favors_lock_all = GetParam()}};
  /// Has no lock of its own, so that a lock that is not really held shows.
  const Exposed<> guarded{Memory::allocated, 2};
};
INSTANTIATE_TEST_SUITE_P(, AllAtOnce, testing::Bool(), testing::PrintToStringParamName());

TEST_P(AllAtOnce, ReturnsOnlyAfterAnExclusiveHolderHasLeft) {
  for (const int locked : all_ranks()) {
    if (my_rank() == 1) {
      const Lock lock = window.lock(locked);
      mpi_barrier();
      let_others_wait();
      guarded.swap(as_size(locked) + 1, {0, 0});
    } else {
      mpi_barrier();
      const Lock all = window.lock_all(at_once);
      EXPECT_EQ(guarded.load({0, 0}), as_size(locked) + 1);
    }
    mpi_barrier();
  }
}

TEST_P(AllAtOnce, KeepsOutEveryWriterAndLetsHoldersMeet) {
  const Team readers = world().split(my_rank() == 1 ? 0 : 1);
  for (const int locked : all_ranks()) {
    if (my_rank() == 1) {
      mpi_barrier();
      const Lock lock = window.lock(locked, {.deferred = locked % 2 == 0});
      window.put(as_size(locked) + 1, {locked, 0});
    } else {
      // All but the first come while the writer waits, and must still get in.
      std::optional<Lock> all;
      if (my_rank() == 0) {
        all.emplace(window.lock_all(at_once));
      }
      mpi_barrier();
      let_others_wait();
      if (!all) {
        all.emplace(window.lock_all(at_once));
      }
      readers.barrier();
      EXPECT_EQ(window.get({locked, 0}), 0U);
    }
    window.fence();
    EXPECT_EQ(window.get({locked, 0}), as_size(locked) + 1);
  }
}

TEST_P(AllAtOnce, NeverSeesAWriterHalfWay) {
  constexpr int rounds = 30;
  in_threads(2, [&](std::size_t thread) {
    for (int round = 0; round < rounds; ++round) {
      const int target = (my_rank() + round) % rank_count();
      if ((as_size(round) + thread) % 3 != 0) {
        const Lock lock = window.lock(target);
        guarded.swap(guarded.load({target, 0}) + 1, {target, 0});
        std::this_thread::yield();
        guarded.swap(guarded.load({target, 1}) + 1, {target, 1});
      } else {
        const Lock all = window.lock_all(at_once);
        for (const int rank : all_ranks()) {
          EXPECT_EQ(guarded.load({rank, 0}), guarded.load({rank, 1})) << "on rank " << rank;
        }
      }
    }
  });
  guarded.fence();
  EXPECT_EQ(mpi_sum(static_cast<long long>(guarded.local()[1])), rank_count() * rounds * 4 / 3);
}

TEST_P(AllAtOnce, HoldsNothingWhileItWaits) {
  // Rank 0 needs a second lock, and then a third that rank 1 takes, before it gives up the first.
  if (my_rank() == 0) {
    const Lock first = window.lock(0);
    mpi_barrier();
    let_others_wait();
    const Lock second = window.lock(last_rank());
    guarded.signal(1, {});
    guarded.wait_signal({.from = 1});
    window.put(7, {last_rank(), 0});
  } else if (mpi_barrier(); my_rank() == 1) {
    guarded.wait_signal({.from = 0});
    window.lock(1).unlock();
    guarded.signal(0, {});
  } else {
    const Lock all = window.lock_all(at_once);
    EXPECT_EQ(window.get({last_rank(), 0}), 7U);
  }
}

TEST_P(AllAtOnce, CannotDeadlockWithLocksTakenInOneOrder) {
  const Exposed second{Memory::allocated, 1, {.favors_lock_all = GetParam()}};
  constexpr Word rounds = 20;
  for (Word round = 0; round < rounds; ++round) {
    const bool writes = (as_size(my_rank()) + round) % 2 == 0;
    const Lock outer = writes ? window.lock(0) : window.lock_all(at_once);
    const Lock inner = writes ? second.lock_all(at_once) : second.lock(last_rank());
    (writes ? window : second).accumulate(sum, 1, {writes ? 0 : last_rank(), 0});
  }
  window.fence();
  EXPECT_EQ(window.load({0, 0}), as_size(rank_count()) * rounds / 2);
}

TEST_P(AllAtOnce, NeitherStarvesNorIsStarved) {
  // Everybody else keeps locking in one way until rank 1 has got in by the other.
  for (const bool crowd_writes : {true, false}) {
    const auto take = [&](bool writes, int rank) {
      return writes ? window.lock(rank) : window.lock_all(at_once);
    };
    const Location done{0, crowd_writes ? 1U : 0U};
    mpi_barrier();
    if (my_rank() == 1) {
      let_others_wait();
      const Lock lock = take(!crowd_writes, 0);
      guarded.swap(1, done);
      continue;
    }
    for (bool ended = false; !ended;) {
      const Lock lock = take(crowd_writes, my_rank());
      ended = guarded.load(done) == 1;
      std::this_thread::yield();
    }
  }
  guarded.fence();
  EXPECT_EQ(guarded.load({0, 0}) + guarded.load({0, 1}), 2U);
}

TEST_P(AllAtOnce, NestsWithTheOtherKind) {
  if (my_rank() == 0) {
    const Lock touching = window.lock_all();
    window.lock_all(at_once).unlock(); // the outer one keeps everything
    mpi_barrier();
    let_others_wait();
    EXPECT_EQ(guarded.load({0, 0}), 0U);
  } else {
    mpi_barrier();
    const Lock lock = window.lock(last_rank());
    guarded.fetch(sum, 1, {0, 0});
  }
  EXPECT_TRUE(throws(ErrorCode::synchronization, [&] { window.unlock_all(); }));
}

TEST_P(AllAtOnce, CanBeTakenByACallbackThatItsUnlockRuns) {
  std::atomic<bool> ran = false;
  Word old = 0;
  {
    const Lock all = window.lock_all(at_once);
    window.fetch_async(sum, 1, old, {(my_rank() + 2) % rank_count(), 0}).then([&](Request) {
      window.lock_all(at_once).unlock();
      ran = true;
    });
  }
  spin_until([&] { return runtime().progress(), ran.load(); });
  window.fence();
  EXPECT_EQ(window.local()[0], 1U);
}

TEST_P(AllAtOnce, WaitsForALockThatAnotherThreadHasDeferred) {
  alone([&] {
    std::atomic<bool> deferred = false;
    in_threads(2, [&](std::size_t thread) {
      if (thread == 0) {
        const Lock lock = window.lock(last_rank(), {.deferred = true});
        deferred = true;
        let_others_wait();
        window.put(5, {last_rank(), 0});
      } else {
        spin_until([&] { return deferred.load(); });
        const Lock all = window.lock_all(at_once);
        EXPECT_EQ(window.get({last_rank(), 0}), 5U);
      }
    });
  });
}

TEST_P(AllAtOnce, CostsMessagesOnlyToRankZeroAndLeavesLocksAtTwoRoundTrips) {
  const auto cost = [](const Work& work) { return messages(traffic_of(runtime(), work)); };
  const Work lock_all = [&] { window.lock_all(at_once).unlock(); };
  const Work lock = [&] { window.lock(0).unlock(); };
  const auto nodes = as_size(world().node_count());
  // The others stay out of farside, and so send this rank nothing to answer.
  if (mpi_barrier(); my_rank() == last_rank()) {
    if (nodes == 1) {
      EXPECT_EQ(cost(lock_all) + cost(lock) + cost(lock_all), 0U);
    } else {
      // A claim and a release. With permits out, a question to each other node, and a report.
      EXPECT_EQ(cost(lock_all), GetParam() && nodes > 2 ? 2 : 2 + nodes);
      EXPECT_EQ(cost(lock_all), 2U);
      lock();
      EXPECT_EQ(cost(lock), 2U);
      EXPECT_EQ(cost(lock_all), 4U);
    }
  }
  mpi_barrier();
}

TEST(FavoringLockAll, MustBeTheSameOnEveryRank) {
  EXPECT_TRUE(
      all_blame(1, ErrorCode::invalid_argument,
                [] { (void)RawWindow::allocate(world(), 8, {.favors_lock_all = my_rank() == 1}); },
                {"favors_lock_all"}));
}

} // namespace
} // namespace farside::test
