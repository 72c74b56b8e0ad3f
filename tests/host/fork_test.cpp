// The memory of allocate_memory across a fork, and under `ulimit -f`.

#include "core/expect_error.hpp"
#include "processes.hpp"

#include "core/os/proc.hpp"
#include "memory/arena.hpp"

#include <farside/memory.hpp>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <vector>

namespace farside::test {
namespace {

using Chars = std::vector<char, Allocator<char>>;

bool is_all(const Chars& chars, char value) {
  return std::memcmp(chars.data(), std::string(chars.size(), value).data(), chars.size()) == 0;
}

void set_all(Chars& chars, char value) { std::memset(chars.data(), value, chars.size()); }

long page_faults() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

TEST(Fork, ParentChildAndGrandchildEachHaveTheirOwn) {
  Chars small(100, 1);
  Chars large(mebibyte, 1);
  const auto set = [&](char value) { set_all(small, value), set_all(large, value); };
  const auto has = [&](char value) { return is_all(small, value) && is_all(large, value); };
  Child child{[&](const Line& parent) {
    parent.hear();
    EXPECT_TRUE(has(1));
    set(3);
    const Chars fresh(100, 5);
    EXPECT_TRUE(find_in_arena(fresh.data(), 100));
    EXPECT_FALSE(find_in_arena(small.data(), 100));
    in_child([&] {
      EXPECT_TRUE(has(3) && is_all(fresh, 5));
      set(4);
    });
    EXPECT_TRUE(has(3));
    free_memory(small.data());
    expect_error(ErrorCode::invalid_argument, "freed already", [&] { free_memory(small.data()); });
  }};
  set(2);
  child.line.tell();
  EXPECT_TRUE(child.succeeds());
  EXPECT_TRUE(has(2));
}

TEST(Fork, TheChildOutlivesWhatItsParentFrees) {
  std::optional<Chars> memory{std::in_place, 5 * mebibyte, 1};
  Child child{[&](const Line& parent) {
    parent.hear();
    EXPECT_TRUE(is_all(*memory, 1));
  }};
  memory.reset();
  child.line.tell();
  EXPECT_TRUE(child.succeeds());
}

TEST(Fork, CopiesOnlyTouchedPagesAndSpawningCopiesNone) {
  constexpr std::size_t bytes = 64 * mebibyte;
  auto* const memory = static_cast<char*>(allocate_memory(bytes, page_size()));
  memory[bytes / 2] = 1;
  in_child([&] {
    std::vector<unsigned char> resident(bytes / page_size());
    ASSERT_EQ(mincore(memory, bytes, resident.data()), 0);
    EXPECT_LT(std::count(resident.begin(), resident.end(), 1), std::ssize(resident) / 8);
    EXPECT_EQ(memory[bytes / 2], 1);
  });
  std::memset(memory, 1, bytes);
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); // so that a copy takes a fault for each page
  const long before = page_faults();
  EXPECT_EQ(std::system("true"), 0); // NOLINT(cert-env33-c): it is the subject
  const long by_spawning = page_faults() - before;
  in_child([] {});
  EXPECT_LT(by_spawning * 8, page_faults() - before);
  prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
  free_memory(memory);
}

TEST(Fork, WithoutRoomForACopyTheChildCannotTouchTheOriginal) {
  in_child([] {
    const Chars memory(100, 1);
    const std::size_t mapped = leading_number(read_text("/proc/self/statm")).value() * page_size();
    const rlimit tight{mapped + 16 * mebibyte, RLIM_INFINITY};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &tight), 0);
    in_child([&] {
      const Descriptor file = create_shared_file("test", 1);
      EXPECT_EQ(write(file.get(), memory.data(), 1), -1);
      EXPECT_EQ(errno, EFAULT);
    });
    EXPECT_TRUE(is_all(memory, 1));
  });
}

void limit_files_to(std::size_t bytes) {
  const rlimit limit{bytes, bytes};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

TEST(FileSizeLimit, SpreadsMemoryOverFilesAndGivesThemBack) {
  in_child([] {
    limit_files_to(std::size_t{20'000} * 1024);
    const Chars first(mebibyte, 1);
    const auto descriptors = open_descriptors();
    {
      std::vector<Chars> all;
      for (char value = 1; value <= 8; ++value) {
        const Chars& memory = all.emplace_back(6 * mebibyte, value);
        const ArenaPlace place = find_in_arena(&memory.back(), 1).value();
        EXPECT_EQ(*Mapping(open_handle(place.file, O_RDWR), place.offset, 1).data(),
                  std::byte(value));
      }
      EXPECT_EQ(open_descriptors(), descriptors + 2);
    }
    EXPECT_EQ(open_descriptors(), descriptors);
  });
}

TEST(FileSizeLimit, WhatNoFileCanHoldIsPrivate) {
  for (const std::size_t limit : {std::size_t{60'000}, mebibyte}) {
    in_child([limit] {
      limit_files_to(limit);
      Chars memory(2 * mebibyte, 1);
      EXPECT_TRUE(owns_memory(memory.data()));
      EXPECT_FALSE(find_in_arena(memory.data(), 1));
      in_child([&] { set_all(memory, 2); });
      EXPECT_TRUE(is_all(memory, 1));
      const Chars small(100);
      EXPECT_EQ(find_in_arena(small.data(), 1).has_value(), limit == mebibyte);
    });
  }
}

TEST(FileSizeLimit, LeavesTheProgramItsDescriptors) {
  in_child([] {
    limit_files_to(std::size_t{64} << 10);
    const auto descriptors = open_descriptors();
    const std::vector<Chars> all(200, Chars(60'000, 1));
    EXPECT_EQ(open_descriptors(), descriptors + 63); // the original has given its file back
  });
}

TEST(Arena, WorksOnceADescriptorIsFreeAgain) {
  in_child([] {
    {
      const NoDescriptors none;
      expect_error(ErrorCode::system, "ulimit -n", [] { (void)allocate_memory(mebibyte); });
    }
    EXPECT_TRUE(find_in_arena(Chars(mebibyte).data(), mebibyte));
  });
}

} // namespace
} // namespace farside::test
