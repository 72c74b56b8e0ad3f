// Many windows, many operations, little room. The suite Large is too slow for every day.

#include "support/fixture.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <limits>

namespace farside::test {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20U;

/// Lowers one of this process's limits while it lives.
class Limit {
public:
  using Resource = decltype(RLIMIT_AS);
  Limit(Resource resource, rlim_t value) : resource_{resource} {
    getrlimit(resource_, &old_);
    const rlimit lower{std::min(value, old_.rlim_cur), old_.rlim_max};
    EXPECT_EQ(setrlimit(resource_, &lower), 0);
  }
  Limit(const Limit&) = delete;
  Limit& operator=(const Limit&) = delete;
  ~Limit() { setrlimit(resource_, &old_); }

private:
  Resource resource_;
  rlimit old_{};
};

/// Collective. Every rank sends `count` operations of `words` each to the others, with no flush.
void expect_bounded_flood(std::size_t count, std::size_t words) {
  const Exposed window{Memory::user, 2 * words};
  const Words ones(words, 1);
  Words result(words);
  const std::size_t others = as_size(last_rank());
  const std::size_t before = status_bytes("VmRSS");
  for (std::size_t index = 0; index < count; ++index) {
    const int rank = (next_rank() + static_cast<int>(index % others)) % rank_count();
    window.accumulate(sum, ones, {rank, 0});
    if (index % 64 == 0) {
      window.get_accumulate(no_op, {}, result, {rank, words});
    }
  }
  EXPECT_LT(status_bytes("VmRSS"), before + 32 * mebibyte);
  window.fence();
  EXPECT_EQ(copy_of(window.mine().first(words)), Words(words, count));
}

TEST(Limits, AFloodStaysInBoundedMemory) { expect_bounded_flood(25'000, 512); }

TEST(Limits, AStridedTransferIsPipelinedInBoundedMemory) {
  constexpr std::size_t row = 1024;
  constexpr std::size_t rows = 96 * mebibyte / sizeof(Word) / row;
  const Exposed window{Memory::user, row};
  const Words ones(row, 1);
  const Layout same_row = Layout::strided<Word>(row, {{rows, 0}});
  alone([&] {
    const std::size_t before = status_bytes("VmRSS");
    window.accumulate(sum, ones, {last_rank(), 0}, {.source = same_row, .target = same_row});
    EXPECT_LT(status_bytes("VmRSS"), before + 32 * mebibyte);
    EXPECT_EQ(window.load({last_rank(), row - 1}), rows);
  });
}

TEST(Limits, TenThousandWindowsLiveWithinTheUsualDescriptors) {
  set_time_limit(300s);
  const Limit descriptors{RLIMIT_NOFILE, 1024};
  std::vector<Window<Word>> windows;
  while (windows.size() < 10'000) {
    windows.push_back(Window<Word>::allocate(world(), 1));
    windows.back().put(windows.size(), {next_rank(), 0});
  }
  for (; !windows.empty(); windows.pop_back()) {
    windows.back().flush();
    ASSERT_EQ(windows.back().get({next_rank(), 0}), windows.size());
  }
}

TEST(Limits, ThousandsOfWindowsComeAndGoWithoutATrace) {
  set_time_limit(120s);
  const auto cycle = [](int count) {
    for (int round = 0; round < count; ++round) {
      const Exposed window{static_cast<Memory>(round % 4), 512, {}, world().split(0)};
      const Lock lock = window.lock(next_rank(), {.deferred = true});
      window.accumulate(sum, 1, window.at(next_rank()));
    }
    mpi_barrier();
  };
  cycle(200);
  const Resources before = Resources::now();
  const std::size_t heap = heap_bytes();
  const std::size_t mappings = mappings_of("\n");
  cycle(2000);
  EXPECT_EQ(Resources::now().segments, before.segments);
  // Pools and connections still grow a little with timing, but not with every window.
  EXPECT_LT(Resources::now().descriptors, before.descriptors + 20);
  EXPECT_LT(mappings_of("\n"), mappings + 20);
  EXPECT_LT(heap_bytes(), heap + mebibyte / 4);
}

TEST(Limits, ExhaustionIsAnAgreedErrorAndFreeingRestoresCapacity) {
  const Limit address_space{RLIMIT_AS, my_rank() == 1 ? status_bytes("VmSize") + 100 * mebibyte
                                                      : RLIM_INFINITY};
  std::vector<RawWindow> windows;
  const auto fill = [&] {
    for (;;) {
      windows.push_back(RawWindow::allocate(world(), my_rank() == 1 ? 30 * mebibyte : 0));
    }
  };
  EXPECT_TRUE(all_blame(1, ErrorCode::out_of_memory, fill));
  const std::size_t capacity = windows.size();
  EXPECT_GT(capacity, 0U);
  windows.clear();
  EXPECT_TRUE(all_blame(1, ErrorCode::out_of_memory, fill));
  EXPECT_EQ(windows.size(), capacity);
}

TEST(Limits, ASmallDevShmDoesNotMatter) {
  bool possible = false;
  // Only this thread gets the new mounts.
  in_threads(1, [&](std::size_t /*thread*/) {
    const bool mounted = unshare(CLONE_NEWNS) == 0 &&
                         mount("none", "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                         mount("none", "/dev/shm", "tmpfs", 0, "size=64m") == 0;
    possible = world().allgather(mounted ? 1 : 0) == std::vector(as_size(rank_count()), 1);
    if (possible) {
      const auto window = Window<char>::allocate(world(), my_rank() == 0 ? 128 * mebibyte : 0);
      std::ranges::fill(window.local(), 'x');
      window.fence();
      EXPECT_EQ(window.get({0, 128 * mebibyte - 1}), 'x');
    }
  });
  if (!possible) {
    GTEST_SKIP() << "mounting a /dev/shm needs root";
  }
}

TEST(Large, AFloodOfAHundredMillionOperationsStaysInBoundedMemory) {
  set_time_limit(900s);
  expect_bounded_flood(100'000'000, 1);
}

TEST(Large, SizesPastTwoGibibytesWork) {
  set_time_limit(900s);
  constexpr std::size_t count = (std::size_t{1} << 28U) + 1;
  const auto window = Window<Word>::allocate(world(), my_rank() == 0 ? 0 : count);
  if (my_rank() != 0) {
    window.local().back() = as_size(my_rank());
  }
  window.fence();
  alone([&] {
    for (int rank = 1; rank < rank_count(); ++rank) {
      EXPECT_EQ(window.get({rank, count - 1}), as_size(rank)) << "segments overlap";
    }
    Words data = pattern(0, count);
    const Location start{last_rank(), 0};
    window.put_async(data, start).wait();
    window.accumulate_async(sum, data, start).wait();
    Words result(count);
    window.get_async(result, start).wait();
    EXPECT_TRUE(std::ranges::equal(result, data, {}, {}, [](Word word) { return 2 * word; }));
  });
}

} // namespace
} // namespace farside::test
