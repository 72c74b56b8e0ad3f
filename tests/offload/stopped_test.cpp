// What completes while every other rank is stopped.

#include "offload/stop.hpp"
#include "support/fixture.hpp"

#include <algorithm>
#include <complex>
#include <numeric>

namespace farside::test {
namespace {

constexpr std::array all_memories{Memory::allocated, Memory::user, Memory::dynamic};

/// Collective. Connections are made, and a region is first used, while the target still runs.
void make_contact(const Exposed<>& window) {
  alone([&] { (void)window.get(window.at(last_rank())); });
  window.fence();
}

/// As `with_others_stopped`, and none of it may go by batch.
void by_card_alone(const Work& work) {
  with_others_stopped([&] {
    const Stats used = traffic_of(runtime(), work);
    EXPECT_EQ(used.network_batched.operations + used.shm_batched.operations, 0U);
  });
}

TEST(StoppedTarget, TakesLonePutsAndGetsOfAnySize) {
  constexpr std::size_t longest = 40'000;
  for (const Memory memory : all_memories) {
    const Exposed window{memory, longest};
    make_contact(window);
    by_card_alone([&] {
      for (const std::size_t count : {1UL, 8UL, 9UL, 200UL, 600UL, 2000UL, longest}) {
        const Words source = pattern(static_cast<int>(count), count);
        Words result(count);
        window.put(source, window.at(last_rank()));
        window.flush(last_rank());
        window.get(result, window.at(last_rank()));
        window.flush();
        EXPECT_EQ(result, source) << count << " words of " << memory << " memory";
      }
    });
    if (window.sync(); my_rank() == last_rank()) {
      EXPECT_EQ(copy_of(window.mine()), pattern(longest, longest));
    }
  }
}

TEST(StoppedTarget, TakesStridedTransfersOfAFewBlocks) {
  for (const Memory memory : all_memories) {
    const Exposed window{memory, 64};
    make_contact(window);
    by_card_alone([&] {
      const Layout blocks = Layout::strided<Word>(2, {{4, 16}});
      window.put(Words{1, 2, 3, 4, 5, 6, 7, 8}, window.at(last_rank()), {.target = blocks});
      window.flush();
      Words result(15);
      window.get(result, window.at(last_rank()),
                 {.target = blocks, .result = Layout::strided<Word>(1, {{8, 2}})});
      window.flush();
      EXPECT_EQ(result, (Words{1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0, 7, 0, 8}));
      EXPECT_EQ(window.get(window.at(last_rank(), 49)), 8U);
    });
  }
}

TEST(StoppedTarget, CompletesRequestsWithNoFlushBetweenThem) {
  for (const Memory memory : all_memories) {
    const Exposed window{memory, 1};
    make_contact(window);
    by_card_alone([&] {
      for (Word round = 1; round <= 40; ++round) {
        Word result = 0;
        window.put_async({&round, 1}, window.at(last_rank())).wait();
        Request request = window.get_async({&result, 1}, window.at(last_rank()));
        spin_until([&] { return request.test(); });
        EXPECT_EQ(result, round);
      }
    });
  }
}

TEST(StoppedTarget, KeepsTheOrdersThatArePromised) {
  const Exposed window{Memory::allocated, 2};
  const Location word = window.at(last_rank());
  make_contact(window);
  by_card_alone([&] {
    for (Word round = 0; round < 40; round += 2) {
      window.put(round, word);
      round % 4 == 0 ? window.flush_local(word.rank) : window.order(word.rank);
      window.put(round + 1, word);
      window.flush_local(word.rank);
      EXPECT_EQ(window.get(word), round + 1);
    }
  });
}

TEST(StoppedTarget, IsNotNeededForABatchOfAnotherWindowOrABarrier) {
  const Exposed window{Memory::allocated, 1};
  const Exposed other{Memory::allocated, 1};
  make_contact(window);
  world().barrier();
  with_others_stopped([&] {
    if (runtime().settings().progress_thread) {
      other.accumulate(sum, 1, {last_rank(), 0});
    }
    window.put(7, {last_rank(), 0});
    window.flush();
    EXPECT_EQ(window.get({last_rank(), 0}), 7U);
  });
}

TEST(StoppedTarget, TakesALongRunAllTheSame) {
  constexpr std::size_t count = 300;
  const Exposed window{Memory::allocated, count};
  make_contact(window);
  const Words source = pattern(0, count);
  by_card_alone([&] {
    for (int run = 0; run < 2; ++run) {
      for (std::size_t index = 0; index < count; ++index) {
        window.put(source[index], {last_rank(), index});
      }
      window.flush();
    }
  });
  if (window.sync(); my_rank() == last_rank()) {
    EXPECT_EQ(copy_of(window.mine()), source);
  }
}

TEST(Runs, GoAsBatchesOnceTheTargetHasAnsweredAndLoneOperationsDoNot) {
  constexpr std::size_t count = 1000;
  const Exposed window{Memory::allocated, count};
  const bool served = runtime().settings().progress_thread;
  const auto batched = [] { return runtime().stats().network_batched.operations; };
  Word round = 0;
  const auto put_all = [&] {
    ++round;
    for (std::size_t index = 0; index < count; ++index) {
      window.put(round, {last_rank(), index});
    }
  };
  alone([&] {
    const std::uint64_t before = batched();
    do {
      put_all();
    } while (served && batched() == before);
    const Stats run = traffic_of(runtime(), put_all);
    EXPECT_EQ(run.network_batched.operations, served ? count : 0);
    EXPECT_LE(run.network_messages, 3U);
    window.flush();

    Words result(count);
    const Stats lone = traffic_of(runtime(), [&] {
      window.get(result, {last_rank(), 0});
      window.flush();
      window.put(1, {last_rank(), 0});
      window.flush();
    });
    EXPECT_EQ(result, Words(count, round));
    EXPECT_EQ(lone.network_native.operations, 2U);
  });
}

TEST(StoppedOwner, GivesOutEveryKindOfLock) {
  for (const Memory memory : all_memories) {
    const Exposed window{memory, 1};
    const Location word = window.at(last_rank());
    make_contact(window);
    by_card_alone([&] {
      const auto count_under = [&](Lock lock) {
        window.put(window.get(word) + 1, word);
        lock.unlock();
      };
      count_under(window.lock(word.rank));
      count_under(window.lock(word.rank, {.deferred = true}));
      count_under(window.lock(word.rank, {LockMode::shared}));
      count_under(window.lock_all());
      count_under(window.lock_all({.at_once = true}));
      count_under(window.lock(word.rank));
      EXPECT_EQ(window.get(word), 6U);
    });
  }
}

TEST(StoppedOwner, LetsThreadsQueueForItsLock) {
  const Exposed window{Memory::allocated, 1};
  const Location word = window.at(last_rank());
  by_card_alone([&] {
    in_threads(3, [&](std::size_t /*thread*/) {
      for (int round = 0; round < 10; ++round) {
        const Lock lock = window.lock(word.rank);
        window.put(window.get(word) + 1, word);
      }
    });
    EXPECT_EQ(window.get(word), 30U);
  });
}

TEST(StoppedOwner, GetsSignalsAfterTheirData) {
  constexpr std::size_t count = 100;
  const Exposed window{Memory::user, count};
  const Words source = pattern(0, count);
  by_card_alone([&] {
    for (std::size_t index = 0; index < count; ++index) {
      window.put(source[index], {last_rank(), index}, Signal{});
    }
    window.signal(last_rank(), {.slot = 1, .value = 5, .op = SignalOp::set});
    window.signal(last_rank(), {.slot = 1, .value = 9, .op = SignalOp::set});
    window.flush();
  });
  if (my_rank() == last_rank()) {
    EXPECT_EQ(window.signal_value(0), count);
    EXPECT_EQ(window.signal_value(1), 9U);
    EXPECT_EQ(copy_of(window.mine()), source);
  }
}

TEST(StoppedOwner, TakesDeclaredAtomicsInOrder) {
  const Exposed window{
      Memory::allocated,
      1,
      {.nic_atomics = DeclaredAtomics{{ElementType::uint64}, {Op::sum, Op::replace}, true}}};
  const Location word = window.at(last_rank());
  EXPECT_TRUE(window.uses_nic_atomics());
  by_card_alone([&] {
    for (Word round = 0; round < 5; ++round) {
      window.accumulate(replace, 10 * round, word);
      window.accumulate(sum, 1, word);
      window.accumulate(sum, 2, word);
      EXPECT_EQ(window.compare_swap(10 * round + 3, 0, word), 10 * round + 3);
    }
  });
}

/// Every rank adds to the last one's elements, alone and in bulk, and none may be lost.
template <class T> void expect_exact_sums(Memory memory, const WindowOptions& options = {}) {
  constexpr std::size_t count = 6;
  constexpr int rounds = 6;
  const Exposed<T> window{memory, count, options};
  const std::vector<T> ones(count, T{1});
  for (int round = 0; round < rounds; ++round) {
    window.accumulate(sum, ones, window.at(last_rank()));
    window.fetch(sum, T{1}, window.at(last_rank()));
  }
  window.fence();
  if (my_rank() == last_rank()) {
    EXPECT_EQ(window.mine()[0], static_cast<T>(2 * rounds * rank_count()));
    EXPECT_EQ(window.mine()[count - 1], static_cast<T>(rounds * rank_count()));
  }
}

void expect_exact_sums_of_all_sizes(Memory memory, const WindowOptions& options = {}) {
  expect_exact_sums<std::uint8_t>(memory, options);
  expect_exact_sums<float>(memory, options);
  expect_exact_sums<Word>(memory, options);
  expect_exact_sums<std::complex<double>>(memory, options);
}

TEST(StoppedOwner, TakesAnySingleAtomicIfTheWindowFavorsThem) {
  const WindowOptions favoring{.favors_single_atomics = true};
  const Exposed<double> window{Memory::allocated, 1, favoring};
  EXPECT_TRUE(window.uses_nic_atomics());
  by_card_alone([&] {
    window.accumulate(sum, 1.5, {last_rank(), 0});
    EXPECT_EQ(window.fetch(max, 4.0, {last_rank(), 0}), 1.5);
    EXPECT_EQ(window.load({last_rank(), 0}), 4.0);
  });
  expect_exact_sums_of_all_sizes(Memory::allocated, favoring);
}

TEST(Coherent, CardTakesLoneAtomicsWithNoDeclarationAndSharesThemWithTheCpu) {
  const Exposed window{Memory::allocated, 1};
  EXPECT_TRUE(window.uses_nic_atomics());
  alone([&] {
    const Stats used = traffic_of(runtime(), [&] {
      window.accumulate(sum, 2, {last_rank(), 0});
      EXPECT_EQ(window.fetch(sum, 1, {last_rank(), 0}), 2U);
    });
    EXPECT_EQ(used.network_atomic.operations, 2U);
  });
  expect_exact_sums_of_all_sizes(Memory::allocated);
}

TEST(Unserved, TargetsTakeAnyAccumulateOnAnyType) {
  using Complex = std::complex<long double>;
  constexpr std::size_t count = 80'000; // every stripe, and more than one chunk
  for (const Memory memory : all_memories) {
    const Exposed<Complex> window{memory, count};
    const std::vector<Complex> source(count, {1, 2});
    by_card_alone([&] {
      for (const int rank : {1, last_rank()}) { // of this node, and of the other
        std::vector<Complex> result(3);
        window.accumulate(sum, source, window.at(rank));
        window.accumulate(product, {0, 1}, window.at(rank, 2));
        window.get_accumulate(sum, std::span{source}.first(3), result, window.at(rank),
                              {.target = Layout::indexed<Complex>({{2, 1}, {0, 1}, {2, 1}})});
        window.flush();
        EXPECT_EQ(result, (std::vector<Complex>{{-2, 1}, {1, 2}, {-1, 3}}));
        EXPECT_EQ(window.get(window.at(rank, count - 1)), source.back());
      }
    });
  }
}

TEST(Unserved, TargetsTakeTransfersOfManySmallBlocks) {
  constexpr std::size_t count = 200;
  const Exposed window{Memory::user, 2 * count};
  const Layout every_other = Layout::strided<Word>(1, {{count, 2}});
  const Words source = pattern(0, 2 * count);
  by_card_alone([&] {
    for (const int rank : {1, last_rank()}) {
      Words result(count);
      window.put(source, {rank, 0}, {.source = every_other, .target = every_other});
      window.flush();
      window.get(result, {rank, 0}, {.target = every_other});
      window.flush();
      EXPECT_EQ(result.back(), source[2 * count - 2]);
      EXPECT_EQ(window.get({rank, 1}), 0U);
    }
  });
}

TEST(Unserved, RegionsAreFoundAndMissedWithNoHelp) {
  constexpr std::size_t regions = 100; // several pages of the directory
  const auto window = Window<Word>::create_dynamic(world());
  Words memory(2 * regions);
  std::iota(memory.begin(), memory.end(), 0);
  std::size_t first = 0;
  for (std::size_t number = 0; number < regions; ++number) {
    first = window.attach(std::span{memory}.subspan(2 * number, 1)) - 2 * number;
  }
  first = world().allgather(first).back();
  const auto read = [&](std::size_t index) { return window.get({last_rank(), first + index}); };
  by_card_alone([&] {
    for (const std::size_t index : {198UL, 0UL, 40UL, 42UL}) {
      EXPECT_EQ(read(index), index);
    }
    EXPECT_TRUE(throws(ErrorCode::out_of_range, [&] { read(41); }));
  });
  window.detach(std::span{memory}.subspan(40, 1));
  window.attach(std::span{memory}.subspan(41, 1));
  by_card_alone([&] {
    EXPECT_TRUE(throws(ErrorCode::out_of_range, [&] { read(40); }));
    EXPECT_EQ(read(41), 41U);
  });
}

TEST(Unserved, RanksLoseNoUpdateOfEachOthers) {
  for (const Memory memory : all_memories) {
    expect_exact_sums_of_all_sizes(memory);
  }
}

} // namespace
} // namespace farside::test
