// Regions that come and go.

#include "support/fixture.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace farside::test {
namespace {

class Dynamic : public testing::Test {
protected:
  /// Collective. Where the next rank's `index` is.
  static Location on_next(std::size_t index) {
    return {next_rank(), world().allgather(index)[as_size(next_rank())]};
  }
  [[nodiscard]] testing::AssertionResult refuses(const Work& access) const {
    return throws(ErrorCode::out_of_range, [&] {
      access();
      window.flush();
    });
  }

  Words memory = Words(60'000);
  const std::span<Word> all{memory};
  const Window<Word> window = Window<Word>::create_dynamic(world());
};

TEST_F(Dynamic, TakesTenThousandRegionsInAnyOrder) {
  std::vector<std::size_t> order(nic_does_all_atomics() ? 300 : 10'000); // a simulated card is slow
  std::iota(order.begin(), order.end(), 0);
  const auto region = [&](std::size_t number) { return all.subspan(3 * number, 2); };
  std::mt19937 random{static_cast<unsigned>(my_rank())};
  std::shuffle(order.begin(), order.end(), random);
  std::size_t first = 0;
  for (const std::size_t number : order) {
    first = window.attach(region(number)) - 3 * number;
  }
  const Location base = on_next(first);
  Words expected(memory.size());
  for (const std::size_t number : order) {
    window.accumulate(sum, number, {base.rank, base.index + 3 * number + 1});
    expected[3 * number + 1] = number;
  }
  window.fence();
  EXPECT_EQ(memory, expected);
  std::shuffle(order.begin(), order.end(), random);
  for (const std::size_t number : order) {
    window.detach(region(number));
  }
  window.fence();
  EXPECT_TRUE(refuses([&] { window.put(1, base); }));
}

TEST_F(Dynamic, LetsAnAccessSpanAdjacentRegions) {
  window.attach(all.subspan(30'001));
  const Location base = on_next(window.attach(all.first(30'001)));
  const Words source = pattern(my_rank(), all.size());
  window.put(source, base);
  window.flush();
  Words seam(2);
  window.get_accumulate(no_op, {}, seam, {base.rank, base.index + 30'000});
  window.fence();
  EXPECT_EQ(memory, pattern(previous_rank(), all.size()));
  EXPECT_EQ(seam, (Words{source[30'000], source[30'001]}));
}

TEST_F(Dynamic, LetsALayoutStepOverAGapButNoBlockCrossOne) {
  const Location base = on_next(window.attach(all.first(2)));
  window.attach(all.subspan(3, 2));
  window.fence();
  const Words four{1, 2, 3, 4};
  EXPECT_TRUE(refuses([&] { window.put(four, base); }));
  window.fence();
  EXPECT_EQ(copy_of(all.first(5)), Words(5));
  window.fence();
  window.put(four, base, {.target = Layout::strided<Word>(2, {{2, 3}})});
  window.fence();
  EXPECT_EQ(copy_of(all.first(5)), (Words{1, 2, 0, 3, 4}));
}

TEST_F(Dynamic, RefusesEveryAccessAfterADetach) {
  const Location base = on_next(window.attach(all));
  Words data(all.size());
  window.put(data, base); // any key that the origin might keep
  window.fence();
  window.detach(all);
  window.fence();
  data = pattern(0, data.size());
  EXPECT_TRUE(refuses([&] { window.put(data, base); }));
  EXPECT_TRUE(refuses([&] { window.put(1, base); }));
  EXPECT_TRUE(refuses([&] { window.get(data, base); }));
  EXPECT_TRUE(refuses([&] { window.fetch(sum, 1, base); }));
  EXPECT_TRUE(throws(ErrorCode::out_of_range, [&] { window.get_async(data, base).wait(); }));
  window.fence();
  EXPECT_EQ(memory, Words(memory.size()));

  const Location again = on_next(window.attach(all));
  EXPECT_EQ(window.swap(1, again), 0U) << "an error must not spoil the window";
}

TEST_F(Dynamic, KeepsNoKeyForMemoryThatWasMappedAnew) {
  void* place = nullptr;
  for (int round = 0; round < 3; ++round) {
    place =
        mmap(place, all.size_bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const std::span region{static_cast<Word*>(place), all.size()};
    const Words source = pattern(round, region.size());
    window.put(source, on_next(window.attach(region)));
    window.fence();
    EXPECT_EQ(copy_of(region), source);
    window.detach(region);
    munmap(place, region.size_bytes());
  }
}

TEST_F(Dynamic, TouchesNoRegionOnceItsDetachHasReturned) {
  const Location base = on_next(window.attach(all));
  const Words source = pattern(0, all.size());
  if (my_rank() % 2 == 0) {
    while (!error_of([&] { window.put_async(source, base).wait(); })) {
      window.signal(base.rank, {});
    }
  } else {
    window.wait_signal({.value = 3});
    window.detach(all);
    std::fill(all.begin(), all.end(), 0);
  }
  window.fence();
  EXPECT_EQ(memory, Words(memory.size()));
}

TEST_F(Dynamic, RefusesOverlapsAndStrangers) {
  window.attach(all.subspan(10, 10));
  for (const auto overlap : {all.subspan(10, 10), all.subspan(5, 6), all.subspan(19, 5),
                             all.subspan(12, 2), all.first(30)}) {
    EXPECT_TRUE(throws(ErrorCode::attach, [&] { window.attach(overlap); }, {"overlap"}));
  }
  EXPECT_TRUE(throws(ErrorCode::attach, [&] { window.detach(all.subspan(11)); }));
  window.detach(all.subspan(10));
  EXPECT_TRUE(throws(ErrorCode::attach, [&] { window.detach(all.subspan(10)); }));

  const auto fixed = Window<Word>::allocate(world(), 1);
  EXPECT_TRUE(error_of([&] { fixed.attach(all); }).has_value());
}

TEST(DynamicWindows, SignalsAfterAnAccessThatIsRefused) {
  const Exposed window{Memory::dynamic, 1};
  EXPECT_TRUE(throws(ErrorCode::out_of_range, [&] {
    window.put(1, window.at(next_rank(), 1 << 20), Signal{});
    window.flush();
  }));
  EXPECT_EQ(window.wait_signal({.from = previous_rank()}), 1U);
  world().barrier();
}

} // namespace
} // namespace farside::test
