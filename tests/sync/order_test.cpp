// What orders an operation behind an earlier one that takes another path.

#include "support/fixture.hpp"

#include <thread>

namespace farside::test {
namespace {

/// Enough to go natively, where anything does.
constexpr std::size_t long_run = 128 * std::size_t{1024};

FARSIDE_SUITE_ON_EVERY_MEMORY(Order);

TEST_P(Order, HoldsAfterAnOperationThatWaitsForADeferredLock) {
  const Exposed window{GetParam(), long_run};
  const Words twos(long_run, 2);
  for (int round = 0; round < 3; ++round) {
    if (my_rank() == 0) {
      const Lock held = window.lock(0); // so that the request is declined
      mpi_barrier();
      std::this_thread::sleep_for(10ms);
    } else if (mpi_barrier(); my_rank() == last_rank()) {
      const Lock lock = window.lock(0, {.deferred = true});
      window.put(1, window.at(0));
      window.order(0);
      window.put(twos, window.at(0));
    }
    window.fence();
    EXPECT_EQ(window.get(window.at(0)), 2U);
    window.fence();
  }
}

TEST_P(Order, HoldsBeforeAnOperationThatRidesWithADeferredLock) {
  const Exposed window{GetParam(), 8 * long_run};
  alone([&] {
    Words seen(8 * long_run);
    for (Word round = 1; round <= 10; ++round) {
      window.get(seen, window.at(last_rank()));
      window.order(last_rank());
      Lock lock = window.lock(last_rank(), {.deferred = true});
      window.put(round, window.at(last_rank(), seen.size() - 1));
      lock.unlock();
      EXPECT_EQ(seen.back(), round - 1);
    }
  });
}

TEST_P(Order, FollowsFromLocalCompletion) {
  const Exposed window{GetParam(), long_run};
  const Words ones(long_run, 1);
  const Location place = window.at(last_rank());
  const Operation add{.action = Action::accumulate,
                      .target = {place.rank, place.index * sizeof(Word)},
                      .bytes = 4096 * sizeof(Word),
                      .source = ones.data(),
                      .type = ElementType::uint64,
                      .op = Op::sum};
  alone([&] {
    Words seen(long_run);
    for (Word round = 1; round <= 9; ++round) {
      if (round % 3 == 0) {
        window.issue_async(add, Completion::local).wait();
      } else {
        window.issue(add);
        round % 3 == 1 ? window.flush_local(place.rank) : window.flush_local();
      }
      window.get(seen, place);
      window.flush();
      EXPECT_EQ(seen[4095], round);
    }
  });
}

TEST_P(Order, ABatchLeavesThoughItsOriginMakesNoMoreCalls) {
  const Exposed window{GetParam(), 1};
  const Exposed seen{Memory::user, 1};
  if (my_rank() == 0) {
    window.accumulate(replace, 7, window.at(last_rank()));
    window.flush_local();
    spin_until_equal(seen.mine()[0], 1);
  } else if (my_rank() == last_rank()) {
    spin_until_equal(window.mine()[0], 7);
    EXPECT_EQ(seen.swap(1, {0, 0}), 0U);
  }
}

TEST(DeferredLocks, KeepTheirOperationsBehindOneThatIsLocallyComplete) {
  const Exposed window{Memory::allocated, 1};
  const Location word = window.at((my_rank() + 2) % rank_count());
  for (Word round = 1; round <= 50; ++round) {
    window.put(0, word);
    window.flush_local(word.rank);
    Lock lock = window.lock(word.rank, {.deferred = true});
    window.put(round, word);
    lock.unlock();
    EXPECT_EQ(window.get(word), round);
  }
}

} // namespace
} // namespace farside::test
