#include "core/expect_error.hpp"
#include "processes.hpp"

#include "memory/arena.hpp"
#include "memory/range_allocator.hpp"

#include <farside/memory.hpp>

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <random>

namespace farside::test {
namespace {

using Range = RangeAllocator::Range;

/// The model of a RangeAllocator: a flag for each byte.
bool has_room(const std::vector<bool>& used, std::size_t bytes, std::size_t alignment) {
  for (std::size_t at = 0; at + bytes <= used.size(); at += alignment) {
    const auto first = used.begin() + std::ptrdiff_t(at);
    if (std::count(first, first + std::ptrdiff_t(bytes), true) == 0) {
      return true;
    }
  }
  return false;
}

TEST(RangeAllocator, FailsExactlyWhenNothingFitsAndMergesEverythingBack) {
  std::vector<bool> used(512);
  RangeAllocator ranges;
  ranges.add({0, used.size()});
  std::vector<Range> live;
  std::mt19937 random{1};
  int refusals = 0;
  const auto mark = [&used](Range range, bool state) {
    for (std::uint64_t at = range.offset; at < range.end(); ++at) {
      ASSERT_NE(used.at(at), state);
      used[at] = state;
    }
  };
  for (int round = 0; round < 5000; ++round) {
    const std::size_t bytes = 1 + random() % 40;
    const std::size_t alignment = std::size_t{1} << random() % 7;
    const auto offset = ranges.allocate(bytes, alignment);
    ASSERT_EQ(offset.has_value(), has_room(used, bytes, alignment));
    if (offset) {
      ASSERT_EQ(*offset % alignment, 0U);
      mark(live.emplace_back(Range{*offset, bytes}), true);
      ASSERT_EQ(ranges.allocation_at(*offset + bytes - 1), live.back());
    } else {
      ++refusals;
      std::swap(live[random() % live.size()], live.back());
      ASSERT_EQ(ranges.free(live.back().offset), live.back());
      mark(live.back(), false);
      live.pop_back();
    }
    ASSERT_EQ(ranges.free_bytes(), std::uint64_t(std::count(used.begin(), used.end(), false)));
  }
  EXPECT_GT(refusals, 100);
  for (const Range& range : live) {
    ranges.free(range.offset);
  }
  EXPECT_EQ(ranges.largest_free(), used.size());
}

TEST(RangeAllocator, RefusesWhatItDidNotGiveAndSizesThatOverflow) {
  RangeAllocator ranges;
  ranges.add({1, 100});
  EXPECT_EQ(ranges.allocate(0), 1U);
  EXPECT_EQ(ranges.allocate(10), 2U);
  EXPECT_FALSE(ranges.free(3));
  EXPECT_TRUE(ranges.free(2));
  EXPECT_FALSE(ranges.free(2));
  EXPECT_FALSE(ranges.allocate(~0UL, 64));
  EXPECT_FALSE(ranges.allocate(1, 1UL << 63));
}

/// The arena's file, as a peer opens it.
Descriptor arena_file() {
  void* probe = allocate_memory(1);
  const FileHandle handle = find_in_arena(probe, 1).value().file;
  free_memory(probe);
  return open_handle(handle, O_RDWR);
}

TEST(Arena, SmallAllocationsSharePagesAndOneDescriptor) {
  const Descriptor file = arena_file();
  const auto descriptors = open_descriptors();
  const std::size_t before = committed(file);
  std::vector<void*> all(100'000);
  std::generate(all.begin(), all.end(), [] { return allocate_memory(100); });
  EXPECT_GE(committed(file), all.size() * 100);
  EXPECT_LT(committed(file), before + all.size() * 140);
  EXPECT_EQ(open_descriptors(), descriptors);
  std::for_each(all.begin(), all.end(), free_memory);
  EXPECT_LE(committed(file), 4 * mebibyte);
}

TEST(Arena, BuffersThatComeAndGoReuseTheirPages) {
  std::mt19937 random{3};
  std::vector<void*> live(16);
  const auto pages_touched_first = [&] {
    rusage before{};
    rusage after{};
    getrusage(RUSAGE_THREAD, &before);
    for (std::size_t round = 0; round < 200; ++round) {
      const std::size_t bytes = 1 + random() % (2 * mebibyte);
      void*& buffer = live[round % live.size()];
      free_memory(buffer);
      buffer = std::memset(allocate_memory(bytes), 1, bytes);
    }
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_minflt - before.ru_minflt;
  };
  pages_touched_first();
  EXPECT_LT(pages_touched_first(), 2500); // of some 50,000 that are filled
  std::for_each(live.begin(), live.end(), free_memory);
  EXPECT_LE(committed(arena_file()), 4 * mebibyte);
}

TEST(Arena, RandomUseIsReservedAlignedDisjointAndGivenBack) {
  const Descriptor file = arena_file();
  std::mt19937 random{2};
  std::vector<std::span<std::uint8_t>> live(100);
  const auto release = [&live](std::size_t slot) {
    EXPECT_EQ(std::count(live[slot].begin(), live[slot].end(), slot + 1), std::ssize(live[slot]));
    free_memory(live[slot].data());
  };
  for (int round = 0; round < 1000; ++round) {
    const std::size_t slot = random() % live.size();
    release(slot);
    const std::size_t bytes = random() % (std::size_t{1} << random() % 21);
    const std::size_t alignment = std::size_t{1} << random() % 27;
    live[slot] = {static_cast<std::uint8_t*>(allocate_memory(bytes, alignment)), bytes};
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(live[slot].data()) % alignment, 0U);
    const std::size_t reserved = committed(file);
    std::fill(live[slot].begin(), live[slot].end(), slot + 1);
    ASSERT_EQ(committed(file), reserved) << "touching took pages that were not reserved";
  }
  for (std::size_t slot = 0; slot < live.size(); ++slot) {
    release(slot);
  }
  EXPECT_LE(committed(file), 4 * mebibyte);
}

TEST(Arena, AnotherProcessMapsALargeAllocationThatIsThenReturned) {
  const Descriptor file = arena_file();
  {
    std::vector<char, Allocator<char>> large(40 * mebibyte);
    EXPECT_TRUE(owns_memory(&large.back()));
    const ArenaPlace place = find_in_arena(&large[35 * mebibyte + 1], 10).value();
    in_child([&] {
      *Mapping{open_handle(place.file, O_RDWR), place.offset, 10}.data() = std::byte{9};
    });
    EXPECT_EQ(large[35 * mebibyte + 1], 9);
    EXPECT_FALSE(find_in_arena(&large[1], large.size()));
  }
  EXPECT_LE(committed(file), 4 * mebibyte);
}

TEST(Arena, AForkedChildLeavesItsParentsMemoryAlone) {
  auto* kept = static_cast<char*>(allocate_memory(8 * mebibyte));
  kept[mebibyte] = 7;
  in_child([&] {
    free_memory(kept);
    std::fill_n(static_cast<char*>(allocate_memory(8 * mebibyte)), 8 * mebibyte, 1);
  });
  EXPECT_EQ(kept[mebibyte], 7);
  free_memory(kept);
}

TEST(Arena, BadCallsAreErrorsAndLeaveItWorking) {
  int local = 0;
  EXPECT_FALSE(owns_memory(&local));
  EXPECT_FALSE(find_in_arena(&local, sizeof local));
  auto* memory = static_cast<char*>(allocate_memory(100));
  expect_error(ErrorCode::invalid_argument, "did not come", [&] { free_memory(&local); });
  expect_error(ErrorCode::invalid_argument, "did not come", [&] { free_memory(memory + 16); });
  expect_error(ErrorCode::invalid_argument, "48", [] { (void)allocate_memory(1, 48); });
  expect_error(ErrorCode::out_of_memory, "has only", [] { (void)allocate_memory(1UL << 50); });
  expect_error(ErrorCode::out_of_memory, "any machine", [] { (void)allocate_memory(~0UL); });
  free_memory(memory);
  expect_error(ErrorCode::invalid_argument, "freed already", [&] { free_memory(memory); });
  free_memory(nullptr);
}

} // namespace
} // namespace farside::test
