// The memory of allocate_memory in use: freed and taken again, forked, and between containers.

#include "support/fixture.hpp"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <set>

namespace farside::test {
namespace {

using Buffer = std::vector<Word, Allocator<Word>>;
constexpr std::size_t mebiword = (std::size_t{1} << 20) / sizeof(Word);

// This can fail only where the provider caches registrations: on the strict one, and on verbs.
TEST(Pages, TransfersUseThePagesThatAnAddressHasNow) {
  constexpr std::size_t moved = mebiword / 4;
  const Exposed window{Memory::allocated, 2 * moved};
  std::set<const Word*> addresses;
  const Stats traffic = traffic_of(runtime(), [&] {
    for (Word round = 1; round <= 3; ++round) {
      window.fill(Words(2 * moved, 10 * round));
      // Too large to stay reserved when it is freed.
      Buffer buffer(6 * mebiword, round);
      addresses.insert(buffer.data());
      const std::span<Word> fetched = std::span{buffer}.last(moved);
      window.put(std::span{buffer}.first(moved), window.at(next_rank()));
      window.get(fetched, window.at(next_rank(), moved));
      window.fence();
      EXPECT_EQ(as_size(int(std::count(window.mine().begin(), window.mine().end(), round))), moved);
      EXPECT_EQ(as_size(int(std::count(fetched.begin(), fetched.end(), 10 * round))), moved);
    }
  });
  EXPECT_EQ(addresses.size(), 1U);
  EXPECT_EQ(traffic.network_native.bytes, moved * sizeof(Word) * 6);
}

/// Of this process's shared memory, in KiB.
std::size_t in_huge_pages() {
  std::ifstream totals{"/proc/self/smaps_rollup"};
  std::size_t kib = 0;
  for (std::string word; totals >> word && word != "ShmemPmdMapped:";) {
  }
  totals >> kib;
  return kib;
}

/// By trying it on private memory.
bool system_offers_huge_pages() {
  constexpr std::size_t huge = std::size_t{2} << 20;
  constexpr int madv_collapse = 25;
  std::string modes;
  std::getline(std::ifstream{"/sys/kernel/mm/transparent_hugepage/enabled"}, modes);
  std::vector<std::byte> memory(2 * huge, std::byte{1});
  std::byte* const page = &memory[huge - reinterpret_cast<std::uintptr_t>(memory.data()) % huge];
  return modes.find("[never]") == std::string::npos && madvise(page, huge, madv_collapse) == 0;
}

TEST(HugePages, ALargeWindowHasThemAndStartsAsZeros) {
  const std::vector<int> offered = world().allgather(system_offers_huge_pages() ? 1 : 0);
  if (std::ranges::count(offered, 0) != 0) {
    GTEST_SKIP() << "this system offers no huge pages of 2 MiB";
  }
  EXPECT_TRUE(holds_in_some_round([] { // the kernel may have none to give at the moment
    const std::size_t before = in_huge_pages();
    auto window = Window<Word>::allocate(world(), 12 * mebiword + 1);
    EXPECT_EQ(std::ranges::count(window.local(), 0), std::ssize(window.local()));
    return in_huge_pages() >= before + (std::size_t{10} << 10);
  }));
}

TEST(Fork, TheParentsWindowGoesOnAndTheChildKeepsWhatItHad) {
  const Exposed window{Memory::library, mebiword};
  EXPECT_EQ(window.path(next_rank()), expected_path(Memory::library, next_rank()));
  window.fill(Words(mebiword, 1));
  std::array<int, 2> go{};
  ASSERT_EQ(pipe(go.data()), 0);
  const pid_t child = fork();
  if (child == 0) {
    char signal = 0;
    const std::span<Word> mine = window.mine();
    const bool kept =
        read(go[0], &signal, 1) == 1 && std::count(mine.begin(), mine.end(), 1) == std::ssize(mine);
    std::fill(mine.begin(), mine.end(), 3);
    _exit(kept ? 0 : 1);
  }
  window.fence();
  const Words twos(mebiword, 2);
  window.put(twos, window.at(next_rank()));
  window.fence();
  EXPECT_EQ(write(go[1], "", 1), 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(copy_of(window.mine()) == twos);
  close(go[0]);
  close(go[1]);
}

/// Run with each rank in a user namespace of its own.
class Containers : public testing::TestWithParam<Memory> {
  void SetUp() override {
    struct stat status {};
    ASSERT_EQ(stat("/proc/self/ns/user", &status), 0);
    const auto spaces = world().allgather(Word{status.st_ino});
    ASSERT_EQ(std::set(spaces.begin(), spaces.end()).size(), spaces.size());
  }
};
INSTANTIATE_TEST_SUITE_P(, Containers,
                         testing::Values(Memory::allocated, Memory::user, Memory::library,
                                         Memory::dynamic),
                         testing::PrintToStringParamName());

TEST_P(Containers, MoveDataThroughSharedMemory) {
  const Exposed window{GetParam(), mebiword};
  const bool mapped = GetParam() == Memory::allocated || GetParam() == Memory::library;
  EXPECT_EQ(window.path(next_rank()), mapped ? Path::direct : Path::shm);
  const Words source = pattern(my_rank(), mebiword);
  Words fetched(mebiword);
  const Stats traffic = traffic_of(runtime(), [&] {
    window.put(source, window.at(next_rank()));
    window.fence();
    window.get(fetched, window.at(next_rank()));
    window.fence();
  });
  EXPECT_TRUE(copy_of(window.mine()) == pattern(previous_rank(), mebiword));
  EXPECT_TRUE(fetched == source);
  EXPECT_EQ(traffic.shm_batched.bytes, mapped ? 0 : 2 * mebiword * sizeof(Word));
  EXPECT_EQ(traffic.cma.operations + traffic.network_messages, 0U);
}

TEST_P(Containers, KeepBulkAndSingleAtomicsApart) {
  constexpr Word rounds = 200;
  const Words ones(mebiword / 16, 1);
  const Exposed window{GetParam(), ones.size()};
  for (Word round = 0; round < rounds; ++round) {
    window.accumulate(sum, 1, window.at(0));
    window.accumulate(sum, ones, window.at(0));
  }
  window.fence();
  Words expected(ones.size(), my_rank() == 0 ? rounds * as_size(rank_count()) : 0);
  expected[0] *= 2;
  EXPECT_TRUE(copy_of(window.mine()) == expected);
}

TEST_P(Containers, WakeATargetThatSleeps) {
  const Exposed window{GetParam(), 1};
  for (Word round = 1; round <= 3; ++round) {
    alone([&] {
      usleep(50'000);
      EXPECT_EQ(window.swap(round, window.at(1)), round - 1);
    });
  }
}

} // namespace
} // namespace farside::test
