#include "support/fixture.hpp"

#include <array>

namespace farside::test {
namespace {

struct Tag {
  std::int32_t tag;
};

/// 28 bytes, so that neither it nor its members lie at multiples of their own size.
struct Record : Tag {
  std::array<char, 12> name;
  float weights[3];
};

static_assert(sizeof(GlobalPtr<Record>) == 8 && std::is_trivially_copyable_v<GlobalPtr<Record>>);

TEST(GlobalPtr, IsNullWhenZeroed) {
  const auto zero = std::bit_cast<GlobalPtr<int>>(Word{0});
  EXPECT_EQ(zero, nullptr);
  EXPECT_FALSE(zero);
  EXPECT_FALSE(zero.at(2));
  EXPECT_EQ(zero.rank(), no_rank);
  EXPECT_TRUE((GlobalPtr<int>{Address{0, 0}}));
}

TEST(GlobalPtr, CountsInElementsAndStaysOnItsRank) {
  const GlobalPtr<Record> first{{.rank = 100'000, .offset = 8}};
  GlobalPtr<Record> p = first + 3;
  EXPECT_EQ(p.address().offset, 8 + 3 * 28);
  EXPECT_EQ(p++, 3U + first);
  EXPECT_EQ(--p - first, 3);
  EXPECT_EQ(first - p, -3);
  EXPECT_EQ(p - std::size_t{3}, p + -3);
  EXPECT_TRUE(first < p && p < first.at(100'001));
  EXPECT_EQ((first - 1).rank(), 100'000);
  EXPECT_EQ(first - 1 + 1, first);

  EXPECT_EQ(first.member(&Record::tag).address().offset, 8);
  EXPECT_EQ((first.member(&Record::weights) + 1).address().offset, 8 + 16 + 4);
}

TEST(GlobalPtr, RefusesWhatItCannotHold) {
  const auto make = [](int rank, Word offset) { return [=] { GlobalPtr<int>{{rank, offset}}; }; };
  const Address last = GlobalPtr<char>{{4'194'302, (Word{4} << 40) - 1}}.address();
  EXPECT_EQ(last.rank, 4'194'302);
  EXPECT_EQ(last.offset, (Word{4} << 40) - 1);
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, make(0, last.offset + 1), {"4 TiB"}));
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, make(last.rank + 1, 0), {"4194302"}));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, make(-1, 0)));
}

TEST(GlobalPtr, IsPlainExactlyWhereTheMemoryIsMapped) {
  const Heap heap{world(), 64};
  const GlobalPtr<int> mine = heap.allocate_symmetric<int>();
  *mine.mapped(heap) = my_rank() + 7;
  heap.fence();
  for (const int rank : all_ranks()) {
    const int* plain = mine.at(rank).mapped(heap);
    const bool mapped = rank == my_rank() || expected_path(Memory::allocated, rank) == Path::direct;
    ASSERT_EQ(plain != nullptr, mapped);
    EXPECT_EQ(mapped ? *plain : heap.get(mine.at(rank)), rank + 7);
  }
  EXPECT_EQ((mine + 16).mapped(heap), nullptr);
  EXPECT_EQ(GlobalPtr<int>{}.mapped(heap), nullptr);
}

TEST(GlobalPtr, ReachesRecordsAndTheirMembers) {
  const Heap heap{world(), 256};
  (void)heap.allocate_symmetric<char>(3);
  const GlobalPtr<Record> theirs = (heap.allocate_symmetric<Record>(2) + 1).at(next_rank());
  heap.put(Record{{my_rank()}, {"record"}, {1, 2, 3}}, theirs);
  heap.flush();
  heap.accumulate(sum, 0.5, theirs.member(&Record::weights) + 2);
  EXPECT_EQ(heap.fetch(max, 99, theirs.member(&Record::tag)), my_rank());
  heap.flush();
  const Record record = heap.get(theirs);
  EXPECT_EQ(record.tag, 99);
  EXPECT_STREQ(record.name.data(), "record");
  EXPECT_EQ(record.weights[2], 3.5);

  EXPECT_TRUE(throws(ErrorCode::out_of_range, [&] { heap.put(record, theirs - 2); }));
  EXPECT_TRUE(error_of([&] { (void)heap.get(GlobalPtr<Record>{}); }));
}

TEST(GlobalPtr, TakesSpansOptionsAndRequestsOnAnyWindow) {
  const Exposed window{Memory::user, 8};
  const PointerView view{window};
  const GlobalPtr<Word> theirs{{next_rank(), 0}};
  const Words two{1, 2};
  const Layout apart = Layout::strided<Word>(1, {{2, 2}});
  Words result(2);

  view.put(two, theirs);
  view.put(two, theirs + 2, {.target = apart});
  view.put_async(two, theirs + 5).wait();
  view.put(9, theirs + 7, Signal{.slot = 1});
  window.wait_signal({.slot = 1});
  EXPECT_EQ(window.mine()[7], 9);
  window.fence();
  EXPECT_EQ(copy_of(window.mine()), (Words{1, 2, 1, 0, 2, 1, 2, 9}));
  window.fence();

  view.accumulate(sum, two, theirs);
  view.accumulate_async(product, two, theirs).wait();
  view.get_accumulate(sum, two, result, theirs);
  view.flush();
  EXPECT_EQ(result, (Words{2, 8}));
  view.get_accumulate_async(replace, two, result, theirs).wait();
  EXPECT_EQ(result, (Words{3, 10}));
  view.fetch_async(sum, 4, result[0], theirs + 7).wait();
  view.compare_swap_async(13, 5, result[1], theirs + 7).wait();
  EXPECT_EQ(result, (Words{9, 13}));
  view.get_async(result, theirs + 6).wait();
  EXPECT_EQ(result, (Words{2, 5}));
  view.get(result, theirs + 1, {.target = apart});
  view.flush();
  EXPECT_EQ(result, (Words{2, 0}));
  view.get(result, theirs);
  view.flush();
  EXPECT_EQ(result, two);
}

TEST(GlobalPtr, IsSwappedAtomically) {
  struct Node {
    GlobalPtr<Node> next;
  };
  constexpr int pushes = 20;
  const Heap heap{world(), 1024};
  const auto head = heap.allocate_symmetric<GlobalPtr<Node>>().at(0);
  for (int i = 0; i < pushes; ++i) {
    const GlobalPtr<Node> node = heap.allocate<Node>();
    GlobalPtr<Node>& next = node.mapped(heap)->next;
    for (GlobalPtr<Node> seen; (seen = heap.compare_swap(next, node, head)) != next;) {
      next = seen;
    }
  }
  heap.fence();

  // One rank takes the whole stack.
  std::vector<int> nodes(as_size(rank_count()));
  const GlobalPtr<Node> top = heap.swap(nullptr, head);
  for (GlobalPtr<Node> node = top; node; node = heap.load(node.member(&Node::next))) {
    ++nodes.at(as_size(node.rank()));
  }
  EXPECT_EQ(nodes, std::vector(nodes.size(), top ? pushes : 0));
  EXPECT_EQ(mpi_sum(top ? 1 : 0), 1);
}

} // namespace
} // namespace farside::test
