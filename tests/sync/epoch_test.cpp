// Fence, post-start-complete-wait, and signals.

#include "support/fixture.hpp"

#include <array>
#include <thread>

namespace farside::test {
namespace {

FARSIDE_SUITE_ON_EVERY_MEMORY(Epochs);

TEST_P(Epochs, FenceWaitsForASlowTargetsStore) {
  const Exposed window{GetParam(), 1};
  if (my_rank() == last_rank()) {
    std::this_thread::sleep_for(20ms);
    window.mine()[0] = 42;
  }
  window.fence();
  EXPECT_EQ(window.get(window.at(last_rank())), 42U);
}

TEST_P(Epochs, PassDataAroundARing) {
  constexpr std::size_t count = 20'000;
  const Exposed window{GetParam(), count};
  for (int round = 0; round < 6; ++round) {
    const Words source = pattern(my_rank() + round, round % 3 == 0 ? count : 1);
    if (round % rank_count() == my_rank()) {
      std::this_thread::sleep_for(2ms); // an origin that did not wait for the post would show
    }
    window.mine()[0] = 0;
    window.post(std::array{previous_rank()});
    window.start(std::array{next_rank()});
    window.put(source, window.at(next_rank()));
    window.complete();
    if (round % 2 == 0) {
      window.wait();
    } else {
      spin_until([&] { return window.test(); });
    }
    EXPECT_EQ(copy_of(window.mine().first(source.size())),
              pattern(previous_rank() + round, source.size()));
  }
}

TEST_P(Epochs, SignalsComeOnlyAfterTheirData) {
  constexpr std::size_t most = 50'000;
  const Exposed window{GetParam(), most};
  const Location next = window.at(next_rank());
  Word round = 0;
  for (const std::size_t count : {std::size_t{1}, std::size_t{900}, most}) {
    const Words source = pattern(my_rank(), count);
    Words expected = pattern(previous_rank(), count);
    const auto check = [&] {
      window.wait_signal({.value = ++round});
      EXPECT_EQ(copy_of(window.mine().first(count)), expected) << "in round " << round;
      window.fence();
    };
    window.put(source, next, {.signal = Signal{}});
    check();
    window.accumulate(bit_xor, source, next, {.signal = Signal{}});
    expected = Words(count);
    check();
    window.put(source, next);
    window.signal(next.rank, {});
    expected = pattern(previous_rank(), count);
    check();

    // The signal of a get says that the target may overwrite what was read.
    Words result(count);
    window.get(result, next, {.signal = Signal{}});
    window.wait_signal({.value = ++round});
    std::fill_n(window.mine().begin(), count, 0);
    window.fence();
    EXPECT_EQ(result, source);
  }
}

class Synchronization : public testing::Test {
protected:
  const Exposed<> window{Memory::allocated, 1, {.signals = 100}};
};

TEST_F(Synchronization, TakesEmptyEpochs) {
  window.fence();
  window.lock(next_rank()).unlock();
  window.start({});
  window.complete();
  window.post({});
  window.wait();
  window.post({});
  EXPECT_TRUE(window.test());
}

TEST_F(Synchronization, LetsAllRanksPostToAll) {
  for (Word round = 1; round <= 3; ++round) {
    window.post(all_ranks());
    window.start(all_ranks());
    for (const int rank : all_ranks()) {
      window.accumulate(sum, 1, {rank, 0});
    }
    window.complete();
    window.wait();
    EXPECT_EQ(window.mine()[0], round * as_size(rank_count()));
  }
}

TEST_F(Synchronization, KeepsAnEarlyPostForItsOwnEpoch) {
  if (my_rank() == 0) {
    for (const int target : {1, last_rank()}) {
      window.start(std::array{target});
      window.accumulate(product, 2, {target, 0});
      window.complete();
    }
  } else if (my_rank() == 1 || my_rank() == last_rank()) {
    std::this_thread::sleep_for(my_rank() == 1 ? 20ms : 0ms);
    window.mine()[0] = 21;
    window.post(std::array{0});
    window.wait();
    EXPECT_EQ(window.mine()[0], 42U);
  }
}

TEST_F(Synchronization, TestIsFalseUntilEveryOriginHasCompleted) {
  window.post(all_ranks());
  window.start(all_ranks());
  if (my_rank() != last_rank()) {
    window.complete();
  }
  mpi_barrier();
  EXPECT_FALSE(window.test());
  mpi_barrier();
  if (my_rank() == last_rank()) {
    window.complete();
  }
  window.wait();
}

TEST_F(Synchronization, RefusesEpochsOutOfTurn) {
  const auto refused = [](const Work& call) { return throws(ErrorCode::synchronization, call); };
  EXPECT_TRUE(refused([&] { window.complete(); }));
  EXPECT_TRUE(refused([&] { window.wait(); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, [&] { window.post(std::array{rank_count()}); }));
  window.post({});
  window.start({});
  EXPECT_TRUE(refused([&] { window.post({}); }));
  EXPECT_TRUE(refused([&] { window.start({}); }));
  window.complete();
  window.wait();
}

TEST_F(Synchronization, SignalsAddSetAndCompare) {
  for (const int rank : all_ranks()) {
    window.signal(rank, {.slot = 99, .value = 10});
  }
  const Word total = 10 * as_size(rank_count());
  EXPECT_EQ(window.wait_signal({99, total, Compare::equal}), total);
  EXPECT_TRUE(window.test_signal({99, total - 1, Compare::at_least}));
  EXPECT_FALSE(window.test_signal({99, total - 1, Compare::equal}));
  EXPECT_FALSE(window.test_signal({99, total + 1, Compare::at_least}));
  world().barrier();
  window.signal(next_rank(), {99, 3, SignalOp::set});
  EXPECT_EQ(window.wait_signal({99, total, Compare::not_equal}), 3U);
  EXPECT_EQ(window.signal_value(98), 0U);
}

TEST_F(Synchronization, WaitsForAnyOfSeveralSignals) {
  const std::array<SignalCondition, 3> conditions{{{.slot = 4}, {.slot = 7}, {.slot = 0}}};
  EXPECT_EQ(window.test_any_signal(conditions), std::nullopt);
  world().barrier();
  window.signal(next_rank(), {.slot = 7});
  EXPECT_EQ(window.wait_any_signal(conditions), 1U);
  EXPECT_EQ(window.test_any_signal(conditions), 1U);
}

TEST_F(Synchronization, SignalsLeaveAtOnce) {
  if (my_rank() == 0) {
    window.put(6, {last_rank(), 0}, Signal{});
  } else if (my_rank() == last_rank()) {
    window.wait_signal({});
    EXPECT_EQ(window.mine()[0], 6U);
  }
  mpi_barrier(); // rank 0 makes no further call into farside
}

TEST_F(Synchronization, RefusesASlotThatIsNotThere) {
  EXPECT_TRUE(contains(error_of([&] {
                         window.put(1, {next_rank(), 0}, {.slot = 100});
                       })
                           .value_or(Error{{}, ""})
                           .what(),
                       {"slot", "100"}));
  EXPECT_TRUE(error_of([&] { window.wait_signal({.slot = 100}); }).has_value());
  window.fence();
  EXPECT_EQ(window.mine()[0], 0U);
}

} // namespace
} // namespace farside::test
