// Puts and gets: their data, their bounds and their layouts.

#include "support/fixture.hpp"

#include <array>
#include <cstring>
#include <limits>

namespace farside::test {
namespace {

FARSIDE_SUITE_ON_EVERY_MEMORY(Transfers);

TEST_P(Transfers, ReachEveryRank) {
  const Exposed window{GetParam(), as_size(rank_count())};
  const auto greeting = [](int from, int to) { return as_size(100 * from + to + 1); };
  for (const int rank : all_ranks()) {
    window.put(greeting(my_rank(), rank), window.at(rank, as_size(my_rank())));
  }
  window.fence();
  for (const int rank : all_ranks()) {
    EXPECT_EQ(window.mine()[as_size(rank)], greeting(rank, my_rank()));
    EXPECT_EQ(window.get(window.at(rank, as_size(next_rank()))), greeting(next_rank(), rank));
  }
}

TEST_P(Transfers, MoveAnySizeAtAnyOffsetAndNothingElse) {
  constexpr std::size_t room = 2'100'000;
  const Exposed<char> window{GetParam(), room};
  const Words words = pattern(my_rank(), room / sizeof(Word));
  const std::string_view data{reinterpret_cast<const char*>(words.data()), room};
  std::size_t offset = 1;
  for (const std::size_t size : {1U, 7U, 64U, 65U, 255U, 4097U, 16'383U, 65'537U, 1'300'001U}) {
    const std::string_view source = data.substr(offset % 13, size);
    window.put(source, window.at(next_rank(), offset));
    window.flush(next_rank());
    std::string result(size + 2, '?');
    window.get(result, window.at(next_rank(), offset - 1));
    window.flush_local(next_rank());
    EXPECT_TRUE(result == '\0' + std::string{source} + '\0') << size << " bytes";
    offset += size + 1;
  }
}

TEST_P(Transfers, AreAtTheTargetAfterAFlush) {
  const Exposed window{GetParam(), 40'000};
  for (const std::size_t count : {1U, 500U, 40'000U}) {
    const Words source = pattern(my_rank(), count);
    window.put(source, window.at(next_rank()));
    window.flush();
    mpi_barrier();
    window.sync();
    EXPECT_EQ(copy_of(window.mine().first(count)), pattern(previous_rank(), count));
    window.fence();
  }
}

TEST_P(Transfers, LetGoOfTheSourceWhenTheyPromise) {
  constexpr std::size_t small = copied_source_bytes / sizeof(Word);
  constexpr std::size_t bulk = 100'000;
  const Exposed window{GetParam(), small + bulk};
  Words source = pattern(my_rank(), small + bulk);
  window.put(std::span{source}.first(small), window.at(next_rank()));
  std::fill_n(source.begin(), small, 0);
  window.put(std::span{source}.last(bulk), window.at(next_rank(), small));
  window.flush_local();
  std::fill(source.begin(), source.end(), 0);
  window.fence();
  EXPECT_EQ(copy_of(window.mine()), pattern(previous_rank(), small + bulk));
}

TEST_P(Transfers, CarryLargeValuesByValue) {
  using Row = std::array<Word, 40>;
  const Exposed<Row> window{GetParam(), 2};
  window.put(Row{1, 2, 3}, window.at(next_rank(), 1));
  window.flush();
  EXPECT_EQ(window.get(window.at(next_rank(), 1)), (Row{1, 2, 3}));
}

TEST_P(Transfers, TransposeThroughLayouts) {
  for (const std::size_t n : {3U, 300U}) {
    const auto side = static_cast<std::ptrdiff_t>(n);
    const Exposed window{GetParam(), n * n};
    const Words source = pattern(my_rank(), n * n);
    // The layouts are gone before the operations end.
    const auto columns = [&] { return Layout::strided<Word>(1, {{n, side}, {n, 1}}); };
    window.put(source, window.at(next_rank()), {.target = columns()});
    window.fence();
    const Words sent = pattern(previous_rank(), n * n);
    Words transposed;
    for (std::size_t index = 0; index < n * n; ++index) {
      transposed.push_back(sent[index % n * n + index / n]);
    }
    EXPECT_EQ(copy_of(window.mine()), transposed);

    Words by_target(n * n);
    Words by_result(n * n);
    window.get(by_target, window.at(next_rank()), {.target = columns()});
    window.get(by_result, window.at(next_rank()), {.result = columns()});
    window.flush();
    EXPECT_EQ(by_target, source);
    EXPECT_EQ(by_result, source);
  }
}

TEST_P(Transfers, FollowNegativeStridesAndBlocksInAnyOrder) {
  const Exposed window{GetParam(), 9};
  const Words source{1, 2, 3, 4, 5, 6};
  window.put(source, window.at(next_rank(), 7),
             {.source = Layout::indexed<Word>({{4, 2}, {0, 1}, {2, 1}}),
              .target = Layout::strided<Word>(1, {{4, -2}})});
  window.fence();
  EXPECT_EQ(copy_of(window.mine()), (Words{0, 3, 0, 1, 0, 6, 0, 5, 0}));
}

TEST_P(Transfers, TakeMoreBlocksThanFitInAMessage) {
  constexpr std::size_t count = 30'000;
  std::vector<Block> blocks;
  Words expected(4 * count);
  const Words sent = pattern(previous_rank(), count);
  for (std::size_t index = 0; index < count; ++index) {
    const std::size_t place = 4 * (index * 7919 % count) + index * index % 7 % 3;
    blocks.push_back({static_cast<std::ptrdiff_t>(place), 1});
    expected[place] = sent[index];
  }
  const Layout scattered = Layout::indexed<Word>(blocks);
  const Exposed window{GetParam(), expected.size()};
  const Words source = pattern(my_rank(), count);
  window.put(source, window.at(next_rank()), {.target = scattered});
  window.fence();
  EXPECT_EQ(copy_of(window.mine()), expected);
  Words result(count);
  window.get(result, window.at(next_rank()), {.target = scattered});
  window.flush();
  EXPECT_EQ(result, source);
}

TEST_P(Transfers, AreAppliedInOrderAfterACallToOrder) {
  constexpr std::size_t count = 60'000;
  const Exposed window{GetParam(), count + 1};
  const Words source = pattern(my_rank(), count);
  window.put(source, window.at(next_rank()));
  window.order(next_rank());
  window.put(5, window.at(next_rank(), count - 1));
  window.order(next_rank());
  window.accumulate(replace, 1, window.at(next_rank(), count));
  while (std::atomic_ref{window.mine()[count]}.load() == 0) {
    window.sync();
  }
  Words expected = pattern(previous_rank(), count);
  expected.back() = 5;
  EXPECT_EQ(copy_of(window.mine().first(count)), expected);
  window.flush();
}

TEST(Bounds, AreCheckedAtTheOriginBeforeAnyByteMoves) {
  constexpr std::size_t most = std::numeric_limits<std::size_t>::max();
  for (const Memory memory : {Memory::allocated, Memory::user}) {
    const Exposed window{memory, 100, {.name = "hundred"}};
    Words two{1, 2};
    const auto refused = [](const Work& access) { return throws(ErrorCode::out_of_range, access); };
    for (const int rank : all_ranks()) {
      EXPECT_TRUE(throws(ErrorCode::out_of_range,
                         [&] {
                           window.put(two, {rank, 99});
                         },
                         {"put", "hundred", "2 elements at index 99", "100 elements"}));
      EXPECT_TRUE(refused([&] { window.get(two, {rank, 99}); }));
      EXPECT_TRUE(refused([&] { window.accumulate(sum, two, {rank, 99}); }));
      EXPECT_TRUE(refused([&] { window.fetch(sum, 1, {rank, 100}); }));
      EXPECT_TRUE(refused([&] { window.compare_swap(0, 1, {rank, 100}); }));
      EXPECT_TRUE(refused([&] { (void)window.put_async(two, {rank, 99}); }));
      EXPECT_TRUE(refused([&] { window.put(1, {rank, most / sizeof(Word) + 1}); }));
      EXPECT_TRUE(refused([&] { window.raw().put(two.data(), 16, {rank, most - 7}); }));
      EXPECT_TRUE(refused([&] {
        window.raw().put(two.data(), most - std::size_t(rank), {rank, 8});
      }));
      for (const std::ptrdiff_t stride : {-51, 50}) {
        EXPECT_TRUE(refused([&] {
          window.put(two, {rank, 50}, {.target = Layout::strided<Word>(1, {{2, stride}})});
        }));
      }
    }
    window.fence();
    EXPECT_EQ(copy_of(window.mine()), Words(100));
  }
}

TEST(Bounds, BadArgumentsAreRefused) {
  const Exposed window{Memory::allocated, 8};
  const RawView& raw = window;
  const Address at{next_rank(), 0};
  Words three(3);
  const auto refused = [](const Work& call) { return throws(ErrorCode::invalid_argument, call); };
  for (const int rank : {-1, rank_count()}) {
    EXPECT_TRUE(refused([&] { window.put(1, {rank, 0}); }));
    EXPECT_TRUE(refused([&] { window.flush(rank); }));
    EXPECT_TRUE(refused([&] { (void)window.lock(rank); }));
    EXPECT_TRUE(refused([&] { (void)window.size(rank); }));
  }
  EXPECT_TRUE(refused([&] { raw.put(nullptr, 8, at); }));
  EXPECT_TRUE(refused([&] { raw.get(nullptr, 8, at); }));
  EXPECT_TRUE(
      refused([&] { raw.accumulate(Op::bit_or, ElementType::float64, three.data(), 1, at); }));
  EXPECT_TRUE(refused([&] { raw.accumulate(Op::sum, ElementType{99}, three.data(), 1, at); }));
  EXPECT_TRUE(refused([&] { window.put(three, {0, 0}, {.target = Layout::contiguous<Word>(2)}); }));
  EXPECT_TRUE(refused([&] {
    window.put(three, {0, 0}, {.source = Layout::strided<Word>(1, {{2, 3}})});
  }));
  EXPECT_TRUE(refused([&] {
    window.accumulate(sum, three, {0, 0}, {.target = Layout::strided(4, {{6, 8}})});
  }));
  window.fence();
  EXPECT_EQ(copy_of(window.mine()), Words(8));
}

} // namespace
} // namespace farside::test
