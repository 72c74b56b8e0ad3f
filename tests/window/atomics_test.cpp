// Atomics under contention. The property test covers every type with every operation.

#include "support/fixture.hpp"

#include <algorithm>
#include <array>
#include <complex>
#include <numeric>
#include <thread>

namespace farside::test {
namespace {

/// Collective. Every rank draws tickets from `counter`, and no two may be the same.
void expect_distinct_tickets(const Window<Word>& window, Location counter) {
  std::array<Word, 100> mine{};
  for (Word& ticket : mine) {
    ticket = window.fetch(sum, 1, counter);
  }
  Words all;
  for (const auto& tickets : world().allgather(mine)) {
    all.insert(all.end(), tickets.begin(), tickets.end());
  }
  std::sort(all.begin(), all.end());
  Words expected(all.size());
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(all, expected);
  EXPECT_EQ(window.load(counter), all.size());
}

/// Collective. Every rank adds to `counter` by compare-and-swap, and no update may be lost.
void expect_exact_swaps(const Window<Word>& window, Location counter) {
  constexpr Word each = 20;
  for (Word done = 0, guess = 0; done < each;) {
    const Word old = window.compare_swap(guess, guess + 1, counter);
    done += old == guess ? 1 : 0;
    guess = old == guess ? old + 1 : old;
  }
  window.fence();
  EXPECT_EQ(window.load(counter), each * as_size(rank_count()));
}

/// Collective. Replace, sum and fetch, small and bulk, apply in the order issued.
void expect_program_order(const Exposed<>& window, std::size_t count) {
  const Location first = window.at(next_rank());
  const Location last = window.at(next_rank(), count - 1);
  const Words tens(count, 10);
  const Words ones(count, 1);
  Words middle(count);
  window.accumulate(replace, 99, last);
  window.accumulate(replace, tens, first);
  window.accumulate(sum, 5, last);
  window.get_accumulate(sum, ones, middle, first);
  window.accumulate(sum, 100, last);
  EXPECT_EQ(window.fetch(sum, 1, last), 116U);
  window.flush();
  Words expected = tens;
  expected.back() = 15;
  EXPECT_EQ(middle, expected);
}

/// Collective. Runs `step` on every rank until the slowest has done it `least` times.
Word race(const Window<Word>& window, Word least, const Work& step) {
  Word rounds = 0;
  while (!window.test_signal({.value = as_size(rank_count())})) {
    step();
    if (++rounds == least) {
      for (const int rank : all_ranks()) {
        window.signal(rank, {});
      }
    }
    std::this_thread::yield();
  }
  window.fence();
  return rounds;
}

FARSIDE_SUITE_ON_EVERY_MEMORY(Atomics);

TEST_P(Atomics, GiveLocalAndRemoteRanksDistinctTickets) {
  const Exposed window{GetParam(), 2};
  expect_distinct_tickets(window, window.at(0, 0));
  expect_exact_swaps(window, window.at(0, 1));
}

TEST_P(Atomics, ApplyInTheOrderIssued) {
  const Exposed window{GetParam(), 50'000};
  for (const std::size_t count : {1U, 9U, 50'000U}) {
    expect_program_order(window, count);
  }
}

TEST_P(Atomics, SumThroughThreeLayoutsAndLeaveTheGaps) {
  const Exposed<int> window{GetParam(), 8};
  window.fill(std::vector(8, 10));
  const std::vector source{5, -1, 5, -1, 5, -1, 5};
  std::vector result(6, -2);
  window.get_accumulate(sum, source, result, window.at(next_rank()),
                        {.source = Layout::strided<int>(1, {{4, 2}}),
                         .target = Layout::strided<int>(2, {{2, 5}}),
                         .result = Layout::indexed<int>({{5, 1}, {1, 3}})});
  window.fence();
  EXPECT_EQ(std::vector(window.mine().begin(), window.mine().end()),
            (std::vector{15, 15, 10, 10, 10, 15, 15, 10}));
  EXPECT_EQ(result, (std::vector{-2, 10, 10, 10, -2, 10}));
}

TEST_P(Atomics, InBulkLoseNoSingleUpdate) {
  // Through the simulated card each single update takes about a millisecond.
  const std::size_t count = nic_does_all_atomics() ? 8 : 3000;
  const Exposed window{GetParam(), count};
  const Words ones(count, 1);
  const bool bulk = my_rank() % 2 == 1;
  const Word rounds = race(window, 30, [&] {
    if (bulk) {
      window.accumulate(sum, ones, window.at(0));
    } else {
      for (std::size_t index = 0; index < count; ++index) {
        window.accumulate(sum, 1, window.at(0, index));
      }
    }
    window.flush();
  });
  const auto total = static_cast<Word>(mpi_sum(static_cast<long long>(rounds)));
  EXPECT_EQ(copy_of(window.mine()), Words(count, my_rank() == 0 ? total : 0));
}

TEST_P(Atomics, NeverShowHalfAnUpdate) {
  using Wide = std::complex<double>;
  const Exposed words{GetParam(), 2};
  const Exposed<Wide> wide{GetParam(), 1};
  // The second word straddles two aligned ones.
  const Address odd{0, words.at(0).index * sizeof(Word) + 3};
  Word flip = 0;
  std::size_t torn = 0;
  race(words, 60, [&] {
    const bool writer = my_rank() % 2 == 0;
    flip = ~flip;
    const double part = flip == 0 ? 0 : -1;
    const Wide pair = writer ? wide.swap({part, part}, wide.at(0)) : wide.load(wide.at(0));
    const Word word = writer ? words.swap(flip, words.at(1)) : words.load(words.at(1));
    Word straddler = 0;
    words.raw().get_accumulate(writer ? Op::replace : Op::no_op, ElementType::uint64, &flip,
                               &straddler, 1, odd);
    words.flush();
    torn += pair.real() != pair.imag() || word + 1 > 1 || straddler + 1 > 1 ? 1U : 0U;
  });
  EXPECT_EQ(torn, 0U);
}

TEST_P(Atomics, OnNeighbouringBytesDoNotDisturbEachOther) {
  const Exposed<std::uint8_t> window{GetParam(), as_size(rank_count())};
  for (int round = 0; round < 300; ++round) {
    window.accumulate(sum, 1, window.at(0, as_size(my_rank())));
  }
  EXPECT_EQ(window.compare_swap(300 % 256, 1, window.at(0, as_size(my_rank()))), 300 % 256);
}

TEST(TypedAtomics, CompareFloatsAndPlainStructsBitForBit) {
  const Exposed<double> reals{Memory::allocated, 1};
  EXPECT_EQ(reals.compare_swap(-0.0, 1, {next_rank(), 0}), 0.0);
  EXPECT_EQ(reals.compare_swap(0.0, 2, {next_rank(), 0}), 0.0);
  EXPECT_EQ(reals.fetch(max, 1.5, {next_rank(), 0}), 2.0);

  struct Link {
    std::int16_t rank, slot;
  };
  const Exposed<Link> links{Memory::allocated, 1};
  EXPECT_EQ(links.swap({1, 2}, {next_rank(), 0}).slot, 0);
  EXPECT_EQ(links.compare_swap({1, 2}, {3, 4}, {next_rank(), 0}).slot, 2);
  EXPECT_EQ(links.load({next_rank(), 0}).slot, 4);
}

class NicAtomics : public testing::Test {
protected:
  static WindowOptions declaring(ElementType type, bool ordered = true) {
    return {.ordered = ordered,
            .nic_atomics = DeclaredAtomics{{type}, {Op::sum, Op::replace, Op::no_op}, true}};
  }
  /// Not so on ofi_rxm or `sockets`, whose atomics are messages to the target's CPU.
  static bool nic_has_atomics() { return runtime().offload() >= Offload::atomics; }
  /// Then declaring adds nothing.
  static bool nic_is_coherent() {
    return runtime().offload() == Offload::coherent_atomics && runtime().settings().progress_thread;
  }
};

TEST_F(NicAtomics, ServeEveryRankWhereTheNicCan) {
  for (const bool ordered : {true, false}) {
    const Exposed window{Memory::allocated, 2, declaring(ElementType::uint64, ordered)};
    EXPECT_EQ(window.uses_nic_atomics(), nic_has_atomics());
    const Stats used = traffic_of(runtime(), [&] { expect_distinct_tickets(window, {0, 0}); });
    // Software providers use the CPU after all, so only the path shows that none was mixed in.
    const bool by_cpu = nic_is_coherent() && window.path(0) == Path::direct;
    EXPECT_EQ(used.network_atomic.operations, nic_has_atomics() && !by_cpu ? 101U : 0U);
    expect_exact_swaps(window, {0, 1});
  }
}

TEST_F(NicAtomics, ApplyInTheOrderIssued) {
  const Exposed window{Memory::user, 200, declaring(ElementType::uint64)};
  EXPECT_EQ(window.uses_nic_atomics(), nic_has_atomics());
  expect_program_order(window, 200);
}

TEST_F(NicAtomics, RefuseWhatWasNotDeclared) {
  const Exposed window{Memory::allocated, 1, declaring(ElementType::uint64)};
  const auto error = error_of([&] { window.accumulate(product, 2, {my_rank(), 0}); });
  EXPECT_EQ(error.has_value(), nic_has_atomics() && !nic_is_coherent());
}

TEST_F(NicAtomics, AreOffUnlessAllRanksDeclareWhatTheNicCanDo) {
  const Exposed beyond{Memory::allocated, 1, declaring(ElementType::complex_long_double)};
  EXPECT_EQ(beyond.uses_nic_atomics(), nic_applies_undeclared(Memory::allocated));
  const Exposed split{Memory::allocated, 1,
                      my_rank() == 1 ? WindowOptions{} : declaring(ElementType::uint64)};
  EXPECT_EQ(split.uses_nic_atomics(), nic_applies_undeclared(Memory::allocated));
  expect_distinct_tickets(split, {0, 0});
}

} // namespace
} // namespace farside::test
