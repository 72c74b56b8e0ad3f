#include "support/fixture.hpp"

#include <algorithm>
#include <random>

namespace farside::test {
namespace {

using Pointer = GlobalPtr<std::byte>;

/// An allocation that is filled with a mark of its own, which an overlapping one would spoil.
struct Marked {
  Marked(const Heap& heap, Pointer at, std::size_t size, int number)
      : pointer{at}, bytes{at.mapped(heap), size}, mark{static_cast<std::byte>(1 + number % 255)} {
    EXPECT_TRUE(holds(std::byte{0}));
    std::fill(bytes.begin(), bytes.end(), mark);
  }
  [[nodiscard]] bool holds(std::byte value) const {
    return std::count(bytes.begin(), bytes.end(), value) == std::ssize(bytes);
  }

  Pointer pointer;
  std::span<std::byte> bytes;
  std::byte mark;
};

Pointer take_any(std::vector<Marked>& live, std::mt19937& random) {
  std::swap(live[random() % live.size()], live.back());
  const Marked taken = live.back();
  live.pop_back();
  EXPECT_TRUE(taken.holds(taken.mark));
  return taken.pointer;
}

TEST(Heap, KeepsSymmetricOffsetsEqualWhateverEachRankAllocatesAlone) {
  const std::size_t size = 65536 + 1001 * as_size(my_rank());
  const Heap heap{world(), size};
  std::mt19937 common{1};
  std::mt19937 own{2 + static_cast<unsigned>(my_rank())};
  std::vector<Marked> symmetric;
  std::vector<Marked> local;
  const auto allocate = [&](auto call, std::vector<Marked>& live, std::mt19937& random) {
    const std::size_t bytes = 1 + random() % 200;
    const std::size_t alignment = std::size_t{1} << random() % 7;
    live.emplace_back(heap, (heap.*call)(bytes, alignment), bytes,
                      static_cast<int>(random() % 999));
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(live.back().bytes.data()) % alignment, 0);
  };

  long long offsets = 0;
  for (int round = 0; round < 24; ++round) {
    for (int i = 0; i < 50; ++i) {
      if (local.empty() || own() % 2 == 0) {
        allocate(&Heap::allocate_bytes, local, own);
      } else {
        heap.deallocate(take_any(local, own));
      }
    }
    if (round % 3 == 2) {
      heap.deallocate_symmetric(take_any(symmetric, common));
    } else {
      allocate(&Heap::allocate_symmetric_bytes, symmetric, common);
      offsets += round * static_cast<long long>(symmetric.back().pointer.address().offset);
    }
  }
  EXPECT_EQ(mpi_sum(offsets), offsets * rank_count());

  while (!local.empty()) {
    heap.deallocate(take_any(local, own));
  }
  while (!symmetric.empty()) {
    heap.deallocate_symmetric(take_any(symmetric, common));
  }
  EXPECT_EQ(heap.available(), size);
  EXPECT_EQ(heap.allocate<char>(size).address().offset, 0) << "all of it is in one piece again";
}

TEST(Heap, LosesNoByteToItsSmallBlocks) {
  constexpr std::size_t size = 1 << 20;
  const Heap heap{world(), size};
  std::mt19937 random{static_cast<unsigned>(my_rank())};
  std::vector<Marked> live;
  std::size_t used = 0;
  const auto give_back = [&] {
    const std::size_t before = heap.available();
    const Pointer pointer = take_any(live, random);
    heap.deallocate(pointer);
    used -= heap.available() - before;
    return pointer;
  };
  for (int step = 0; step < 6000; ++step) {
    const std::size_t alignment = std::size_t{4} << random() % 4;
    const std::size_t bytes = alignment * (1 + random() % 3);
    live.emplace_back(heap, heap.allocate_bytes(bytes, alignment), bytes, step);
    ASSERT_EQ(live.back().pointer.address().offset % alignment, 0U);
    used += bytes;
    if (step % 3 == 2) {
      give_back();
    }
  }
  const Pointer freed = give_back();
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, [&] { heap.deallocate(freed); }));
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, [&] { heap.deallocate(live.back().pointer + 1); }));
  while (live.size() > 10) {
    give_back();
  }
  std::size_t held = 0;
  for (const Marked& each : live) {
    held += each.bytes.size();
  }
  EXPECT_EQ(used, held);
  EXPECT_EQ(heap.available(), size - held);

  // A refusal has tried everything, with those ten still live.
  EXPECT_TRUE(throws(ErrorCode::out_of_memory, [&] { (void)heap.allocate_bytes(size, 1); }));
  EXPECT_EQ(heap.available(), size - held);
  while (!live.empty()) {
    give_back();
  }
  heap.deallocate(heap.allocate<Word>());
  EXPECT_EQ(heap.allocate_symmetric<std::byte>(size).address().offset, 0U);
}

TEST(Heap, SaysWhenItIsFull) {
  const Heap heap{world(), 1000};
  const GlobalPtr<Word> most = heap.allocate<Word>(100);
  EXPECT_TRUE(throws(ErrorCode::out_of_memory, [&] { (void)heap.allocate<Word>(26); },
                     {"208 bytes", "200 of its 1000"}));
  EXPECT_TRUE(throws(ErrorCode::out_of_memory, [&] { (void)heap.allocate<Word>(Word{1} << 62); }));
  heap.deallocate(most);
  EXPECT_TRUE(heap.allocate_symmetric<Word>(125));
  EXPECT_EQ(heap.available(), 0);
}

TEST(Heap, FailsOnEveryRankIfOneIsShortAndThenGoesOn) {
  const Heap heap{world(), 1000};
  const auto ballast = my_rank() == last_rank() ? heap.allocate<char>(600) : nullptr;
  EXPECT_TRUE(all_blame(last_rank(), ErrorCode::out_of_memory,
                        [&] { (void)heap.allocate_symmetric<char>(500); }, {"500 bytes"}));
  heap.deallocate(ballast);
  EXPECT_EQ(heap.allocate_symmetric<char>(1000).address().offset, 0);
}

TEST(Heap, AgreesOnRanksThatDisagree) {
  const Heap heap{world(), 1000};
  const bool odd = my_rank() == last_rank();
  EXPECT_TRUE(all_blame(last_rank(), ErrorCode::invalid_argument,
                        [&] { (void)heap.allocate_symmetric<char>(odd ? 11 : 10); },
                        {"11 bytes", "rank 0 for 10"}));
  const auto first = heap.allocate_symmetric<char>(10);
  const auto second = heap.allocate_symmetric<char>(10);
  EXPECT_TRUE(all_blame(last_rank(), ErrorCode::invalid_argument,
                        [&] { heap.deallocate_symmetric(odd ? second : first); }));
  EXPECT_TRUE(all_blame(0, ErrorCode::invalid_argument,
                        [&] { heap.deallocate_symmetric(first + 1); }, {"no live symmetric"}));
  heap.deallocate_symmetric(GlobalPtr<char>{});
  EXPECT_EQ(heap.available(), 980);
}

TEST(Heap, CompletesOperationsBeforeSymmetricMemoryIsUsedAgain) {
  const Heap heap{world(), 8};
  const GlobalPtr<Word> old = heap.allocate_symmetric<Word>();
  heap.put(5, old.at(next_rank()));
  heap.deallocate_symmetric(old.at(0));
  const GlobalPtr<Word> fresh = heap.allocate_symmetric<Word>();
  heap.fence();
  EXPECT_EQ(*fresh.mapped(heap), 0);
}

TEST(Heap, RefusesMisuse) {
  Heap heap{world(), 1000};
  const auto refused = [](const Work& work, std::string_view words) {
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, work, {words}));
  };
  const GlobalPtr<Word> symmetric = heap.allocate_symmetric<Word>();
  const GlobalPtr<Word> local = heap.allocate<Word>(2);
  refused([&] { heap.deallocate(local.at(next_rank())); }, "only its owner");
  refused([&] { heap.deallocate(local + 1); }, "no live local");
  refused([&] { heap.deallocate(symmetric); }, "no live local");
  heap.deallocate(local);
  refused([&] { heap.deallocate(local); }, "no live local");
  refused([&] { (void)heap.allocate_bytes(8, 24); }, "power of two");
  refused([&] { (void)heap.allocate_bytes(8, Word{1} << 60); }, "raise the alignment");
  heap.free();
  refused([&] { (void)heap.allocate<Word>(); }, "the heap is empty");
  refused([] { Heap{RawWindow::create_dynamic(world())}; }, "dynamic");
}

TEST(Heap, TakesOverAWindowAndMoves) {
  Words memory(4, 77);
  Heap heap;
  heap = Heap{Window<Word>::create(world(), memory)};
  const GlobalPtr<Word> word = heap.allocate_symmetric<Word>();
  const Heap moved = std::move(heap);
  moved.accumulate(sum, 3, word.at(next_rank()));
  moved.fence();
  EXPECT_EQ(memory, (Words{3, 77, 77, 77}));
}

TEST(Heap, ServesThreadsWithAContextEach) {
  constexpr Word rounds = 200;
  const Heap heap{world(), 4096};
  const GlobalPtr<Word> total = heap.allocate_symmetric<Word>();
  in_threads(3, [&](std::size_t thread) {
    const Context context = runtime().context();
    const PointerView view = heap.on(context);
    for (Word i = 0; i < rounds; ++i) {
      const Marked mine{heap, heap.allocate<std::byte>(40), 40, static_cast<int>(thread)};
      view.accumulate(sum, 1, total.at(next_rank()));
      EXPECT_TRUE(mine.holds(mine.mark));
      heap.deallocate(mine.pointer);
    }
    view.flush();
  });
  heap.fence();
  EXPECT_EQ(*total.mapped(heap), 3 * rounds);
}

} // namespace
} // namespace farside::test
