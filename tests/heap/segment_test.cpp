// Segments that grow, that have the global variables, and that are reduced where they lie.

#include "support/fixture.hpp"

#include <algorithm>

namespace farside::test {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;

bool is_pinned() { return runtime().offload() >= Offload::transfers; }

TEST(Reallocation, GrowsAndShrinksInPlaceOrMoves) {
  const Heap heap{world(), 1000};
  GlobalPtr<Word> words = heap.allocate_symmetric<Word>(4);
  const auto contents = [&](std::size_t count) { return copy_of({words.mapped(heap), count}); };
  std::ranges::copy(Words{1, 2, 3, 4, 5, 6}, words.mapped(heap)); // and beyond its end
  EXPECT_EQ(heap.reallocate_symmetric(words, 100), words);
  EXPECT_EQ(contents(6), (Words{1, 2, 3, 4, 0, 0}));
  EXPECT_EQ(heap.reallocate_symmetric(words, 2), words);
  EXPECT_EQ(heap.available(), 984U);

  const GlobalPtr<Word> obstacle = heap.allocate_symmetric<Word>();
  heap.put(9, words.at(next_rank()));
  words = heap.reallocate_symmetric(words, 3);
  EXPECT_EQ(words, obstacle + 1);
  EXPECT_EQ(contents(3), (Words{9, 2, 0}));
  EXPECT_EQ(heap.available(), 968U);
}

TEST(Reallocation, LeavesAllAsItWasIfOneRankIsShortOrDisagrees) {
  const Heap heap{world(), 1000};
  const bool odd = my_rank() == last_rank();
  const GlobalPtr<char> block = heap.allocate_symmetric<char>(100);
  const auto ballast = odd ? heap.allocate<char>(600) : nullptr;
  EXPECT_TRUE(all_blame(last_rank(), ErrorCode::out_of_memory,
                        [&] { (void)heap.reallocate_symmetric(block, 500); }, {"500 bytes"}));
  EXPECT_TRUE(all_blame(last_rank(), ErrorCode::invalid_argument,
                        [&] { (void)heap.reallocate_symmetric(block, odd ? 50 : 200); },
                        {"rank 0 for 200"}));
  heap.deallocate(ballast);
  EXPECT_EQ(heap.available(), 900U);
  EXPECT_EQ(heap.allocate_symmetric<char>(900), block + 100);
}

TEST(OnDemand, TakesMemoryOnlyForWhatTheHeapHandsOut) {
  const std::size_t size = is_pinned() ? 4 * mebibyte : mebibyte * mebibyte;
  const Heap heap{world(), size, {.on_demand = true}};
  const auto low = heap.allocate_symmetric_uninitialized(mebibyte, 8).cast<Word>();
  const GlobalPtr<Word> high = heap.allocate<Word>(125);
  EXPECT_EQ(high.address().offset, size - 1000);
  heap.fence();
  heap.put(5, low.at(next_rank()));
  heap.put(6, high.at(next_rank()));
  heap.fence();
  EXPECT_EQ(*low.mapped(heap) + *high.mapped(heap), 11U);
  EXPECT_TRUE(throws(ErrorCode::out_of_range, [&] { heap.reserve(size, 1); }));
  if (!is_pinned()) {
    EXPECT_TRUE(all_blame(0, ErrorCode::out_of_memory,
                          [&] { (void)heap.allocate_symmetric<char>(size / 2); }, {"bytes left"}));
    EXPECT_TRUE(throws(ErrorCode::out_of_memory, [&] { (void)heap.allocate<char>(size / 2); }));
    EXPECT_TRUE(throws(ErrorCode::out_of_memory, [&] { heap.reserve(0, size); }));
    EXPECT_EQ(heap.available(), size - mebibyte - 1000);
  }
}

TEST(Globals, FollowTheSegmentsOwnBytesInEveryWindowThatAsks) {
  static Word variable = 3;
  for (const Word round : {Word{3}, Word{4}}) {
    const Heap heap{world(), 100, {.globals = true}};
    EXPECT_EQ(heap.available(), heap.globals().front().offset);
    EXPECT_EQ(heap.offset_of(&round, sizeof round), std::nullopt);
    const GlobalPtr<Word> place{{next_rank(), heap.offset_of(&variable, sizeof variable).value()}};
    EXPECT_EQ(heap.path(next_rank()), expected_path(Memory::allocated, next_rank()));
    EXPECT_EQ(heap.fetch(sum, 1, place), round);
    heap.fence();
    EXPECT_EQ(variable, round + 1);
  }
  EXPECT_TRUE(all_blame(0, ErrorCode::invalid_argument,
                        [] { (void)RawWindow::create_dynamic(world(), {.globals = true}); },
                        {"allocate alone"}));
}

TEST(SegmentReduction, GivesWhatTheTeamsOwnDoesAndNeedsNoMessagesOnOneNode) {
  constexpr std::size_t most = 20'001;
  const Team among = world().split(my_rank() == 0 ? 0 : 1, -my_rank());
  for (const Memory memory : {Memory::allocated, Memory::user}) {
    const Exposed window{memory, 2 * most};
    for (const auto& [count, result] : {std::pair{std::size_t{3}, most}, {most, most}, {most, 0}}) {
      Words expected = pattern(my_rank(), count);
      window.fill(expected);
      among.allreduce(sum, expected, expected);
      const Stats used = traffic_of(runtime(), [&, n = count, to = result] {
        window.allreduce(among, Op::sum, ElementType::uint64, 0, 8 * to, 8 * n);
      });
      EXPECT_EQ(copy_of(window.mine().subspan(result, count)), expected);
      EXPECT_TRUE(memory == Memory::user || expected_nodes() > 1 || messages(used) == 0);
    }
    EXPECT_TRUE(all_blame(1, ErrorCode::out_of_range, [&] {
      window.allreduce(world(), Op::sum, ElementType::uint64, my_rank() == 1 ? 16 * most : 0, 0, 8);
    }));
  }
}

} // namespace
} // namespace farside::test
