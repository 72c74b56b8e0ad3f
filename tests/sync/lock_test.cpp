// Shared, exclusive and deferred locks, and lock-all.

#include "support/fixture.hpp"

#include <algorithm>
#include <thread>

namespace farside::test {
namespace {

constexpr LockOptions shared{.mode = LockMode::shared};
constexpr LockOptions deferred{.deferred = true};

/// Time for another rank to queue up. No result depends on whether it was enough.
void let_others_queue() { std::this_thread::sleep_for(20ms); }

FARSIDE_SUITE_ON_EVERY_MEMORY(Locks);

TEST_P(Locks, KeepWritersFromReadersAndFromEachOther) {
  constexpr std::size_t count = 6000;
  constexpr Word rounds = 6;
  const Exposed window{GetParam(), count};
  Words row(count);
  const auto read_row = [&] {
    window.get(row, window.at(0));
    window.flush(0);
    EXPECT_EQ(row, Words(count, row[0]));
  };
  for (Word round = 0; round < rounds; ++round) {
    {
      const Lock lock = window.lock(0, {.deferred = round % 2 == 0});
      read_row();
      std::fill(row.begin(), row.end(), row[0] + 1);
      std::this_thread::yield();
      window.put(row, window.at(0));
    }
    const Lock lock =
        round % 3 == 0 ? window.lock_all() : window.lock(0, {LockMode::shared, round % 3 == 1});
    read_row();
  }
  window.fence();
  EXPECT_EQ(window.get(window.at(0, count - 1)), rounds * as_size(rank_count()));
}

TEST_P(Locks, HoldBackOperationsUntilTheyAreGranted) {
  constexpr std::size_t count = 60'000; // many batches, or a native transfer
  const Exposed window{GetParam(), count};
  const Words ones(count, 1);
  std::optional<Lock> held;
  if (my_rank() == 0) {
    held.emplace(window.lock(0));
  }
  mpi_barrier();
  if (my_rank() == 0) {
    let_others_queue();
    window.sync();
    EXPECT_EQ(copy_of(window.mine()), Words(count));
    held->unlock();
  } else {
    const Lock lock = my_rank() == 1 ? window.lock_all() : window.lock(0, deferred);
    window.put(1, window.at(0));
    window.put(std::span{ones}.subspan(1), window.at(0, 1));
  }
  window.fence();
  EXPECT_EQ(window.get(window.at(0, count - 1)), 1U);
}

class Locking : public testing::Test {
protected:
  const Exposed<> window{Memory::allocated, 2};
};

TEST_F(Locking, LetsEveryReaderInAtOnce) {
  const Lock lock = my_rank() % 2 == 0 ? window.lock(0, shared) : window.lock_all();
  window.fetch(sum, 1, {0, 0});
  mpi_barrier();
  EXPECT_EQ(window.load({0, 0}), as_size(rank_count()));
}

TEST_F(Locking, ReturnsHoldingTheLock) {
  // Nothing but the lock guards a word in another window.
  const Exposed other{Memory::allocated, 1};
  for (int round = 0; round < 10; ++round) {
    const Lock lock = window.lock(1);
    other.put(other.get({0, 0}) + 1, {0, 0});
    other.flush();
  }
  other.fence();
  EXPECT_EQ(other.get({0, 0}), 10 * as_size(rank_count()));
}

TEST_F(Locking, AllWaitsForAnExclusiveHolderAndLeavesTheLockReusable) {
  for (Word round = 1; round <= 3; ++round) {
    if (my_rank() == 1) {
      const Lock lock = window.lock(last_rank());
      mpi_barrier();
      let_others_queue();
      window.put(round, {last_rank(), 0});
    } else {
      mpi_barrier();
      const Lock all = window.lock_all();
      EXPECT_EQ(window.get({last_rank(), 0}), round);
    }
    mpi_barrier();
  }
}

TEST_F(Locking, AllPassesQueuedWriters) {
  // Ranks 0 and 1 each hold one target, with a writer queued, and then touch the other's.
  if (my_rank() < 2) {
    const Lock all = window.lock_all();
    window.fetch(sum, 1, {2 + my_rank(), 0});
    mpi_barrier();
    let_others_queue();
    window.fetch(sum, 1, {3 - my_rank(), 0});
  } else {
    mpi_barrier();
    const Lock lock = window.lock(my_rank() % 2 == 0 ? 3 : 2);
  }
  window.fence();
  EXPECT_EQ(window.load({2, 0}), 2U);
}

TEST_F(Locking, ReadersDoNotStarveAWriter) {
  const Exposed arrivals{Memory::allocated, 1};
  if (my_rank() == last_rank()) {
    spin_until([&] { return arrivals.load({0, 0}) > 5; });
    const Lock lock = window.lock(0);
    window.put(1, {0, 0});
    return;
  }
  // Each reader stays until the next has come, so that an unfair lock would never be free.
  for (bool written = false; !written;) {
    const Lock lock = window.lock(0, shared);
    const Word mine = arrivals.fetch(sum, 1, {0, 0}) + 1;
    const auto patience = std::chrono::steady_clock::now() + 50ms;
    written = window.get({0, 0}) == 1;
    spin_until([&] {
      return written || arrivals.load({0, 0}) > mine || std::chrono::steady_clock::now() > patience;
    });
  }
  EXPECT_GT(arrivals.load({0, 0}), 5U);
}

TEST_F(Locking, ABatchThatWaitsHoldsUpNoOtherWindow) {
  const Exposed other{Memory::user, 1};
  const int waiter = last_rank();
  const bool defers = world().node_of(0) != world().node_of(waiter);
  if (my_rank() == 0) {
    const Lock lock = window.lock(0);
    mpi_barrier();
    other.wait_signal({});
    EXPECT_EQ(window.mine()[0], 0U);
  } else if (mpi_barrier(); my_rank() == waiter) {
    const auto use_other = [&] {
      EXPECT_EQ(other.fetch(sum, 1, {0, 0}), 0U);
      other.signal(0, {});
    };
    if (!defers) {
      use_other();
    }
    const Lock lock = window.lock(0, deferred);
    window.accumulate(sum, 1, {0, 0});
    runtime().progress();
    if (defers) {
      use_other();
    }
  }
  window.fence();
  EXPECT_EQ(window.load({0, 0}), 1U);
}

TEST_F(Locking, DeferredLocksTakenInOneOrderCannotDeadlock) {
  for (int round = 0; round < 10; ++round) {
    const Lock first = window.lock(0, deferred);
    const Lock second = window.lock(last_rank(), deferred);
    window.put(window.get({last_rank(), 0}) + 1, {last_rank(), 0});
    window.accumulate(sum, 1, {0, 0});
  }
  window.fence();
  EXPECT_EQ(window.get({last_rank(), 0}), 10 * as_size(rank_count()));
}

TEST_F(Locking, CanBeLeftToTheWindowAndRefusesMisuse) {
  const auto refused = [](const Work& call) { return throws(ErrorCode::synchronization, call); };
  EXPECT_TRUE(refused([&] { window.unlock(next_rank()); }));
  EXPECT_TRUE(refused([&] { window.unlock_all(); }));
  window.lock(next_rank()).detach();
  window.put(5, {next_rank(), 0});
  window.unlock(next_rank());
  EXPECT_TRUE(refused([&] { window.unlock(next_rank()); }));
  window.lock_all().detach();
  EXPECT_EQ(window.get({next_rank(), 0}), 5U);
  window.unlock_all();
}

} // namespace
} // namespace farside::test
