// MPI_Alloc_mem, and the host MPI's own transfers, in a program that knows only MPI.

#include "support/ranks.hpp"

#include <gtest/gtest.h>
#include <mpi.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

namespace farside::test {
namespace {

constexpr int mebibyte = 1 << 20;

std::span<char> alloc_mem(int bytes) {
  char* memory = nullptr;
  EXPECT_EQ(MPI_Alloc_mem(bytes, MPI_INFO_NULL, &memory), MPI_SUCCESS);
  return {memory, static_cast<std::size_t>(bytes)};
}

bool is_all(std::span<const char> bytes, int value) {
  return std::count(bytes.begin(), bytes.end(), value) == std::ssize(bytes);
}

/// Puts all of `memory` into the next rank's, through a window over it.
void pass_on(std::span<char> memory) {
  const std::vector<char> source(memory.size(), static_cast<char>(my_rank() + 1));
  const int count = static_cast<int>(source.size());
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(memory.data(), count, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(source.data(), count, MPI_CHAR, (my_rank() + 1) % rank_count(), 0, count, MPI_CHAR,
          window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  EXPECT_TRUE(is_all(memory, (my_rank() + rank_count() - 1) % rank_count() + 1));
}

/// Rank 0 sends from buffers to rank 1, frees them, and does it again from the same addresses.
/// These can fail only where registrations are cached: on the strict provider, and on verbs.
class Reuse : public testing::Test {
protected:
  static constexpr int moved = mebibyte / 4;

  Reuse() { MPI_Win_allocate(moved, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &received, &window); }
  ~Reuse() override { MPI_Win_free(&window); }

  template <class Take, class Give> void run(bool by_send, Take take, Give give) {
    // More than the allocator keeps reserved.
    std::array<std::span<char>, 7> buffers;
    for (int round = 1; round <= 2; ++round) {
      for (std::size_t index = 0; index < buffers.size(); ++index) {
        buffers[index] = take(index);
        const int value = 10 * round + static_cast<int>(index);
        std::fill_n(buffers[index].begin(), moved, value);
        move(by_send, buffers[index].data());
        EXPECT_TRUE(my_rank() != 1 || is_all({received, moved}, value)) << "buffer " << value;
      }
      std::for_each(buffers.begin(), buffers.end(), give);
    }
  }

  void run_on_alloc_mem(bool by_send) {
    run(
        by_send, [](std::size_t /*index*/) { return alloc_mem(mebibyte); },
        [](std::span<char> buffer) { MPI_Free_mem(buffer.data()); });
  }

  void run_on_mmap(bool by_send) {
    std::array<void*, 7> places{};
    const auto map = [&places](std::size_t index) {
      places[index] =
          mmap(places[index], mebibyte, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      return std::span{static_cast<char*>(places[index]), mebibyte};
    };
    run(by_send, map, [](std::span<char> buffer) { munmap(buffer.data(), buffer.size()); });
  }

private:
  void move(bool by_send, const char* source) {
    MPI_Win_fence(0, window);
    if (my_rank() == 0 && by_send) {
      MPI_Send(source, moved, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    } else if (my_rank() == 0) {
      MPI_Put(source, moved, MPI_CHAR, 1, 0, moved, MPI_CHAR, window);
    } else if (my_rank() == 1 && by_send) {
      MPI_Recv(received, moved, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Win_fence(0, window);
  }

  char* received = nullptr;
  MPI_Win window = MPI_WIN_NULL;
};

TEST_F(Reuse, PutFromAllocMem) { run_on_alloc_mem(false); }
TEST_F(Reuse, SendFromAllocMem) { run_on_alloc_mem(true); }
TEST_F(Reuse, PutFromMmap) { run_on_mmap(false); }
TEST_F(Reuse, SendFromMmap) { run_on_mmap(true); }

TEST(AllocMem, IsTheOwnOfParentAndChildAfterAFork) {
  for (const int bytes : {100, 3 * mebibyte}) {
    const std::span<char> memory = alloc_mem(bytes);
    std::fill(memory.begin(), memory.end(), 7);
    const pid_t child = fork();
    if (child == 0) {
      usleep(20'000);
      const bool kept = is_all(memory, 7);
      MPI_Free_mem(memory.data());
      const std::span<char> again = alloc_mem(bytes);
      std::fill(again.begin(), again.end(), 9);
      _exit(kept ? 0 : 1);
    }
    std::fill(memory.begin(), memory.end(), 8);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_TRUE(is_all(memory, 8));
    pass_on(memory);
    MPI_Free_mem(memory.data());
  }
}

TEST(AllocMem, WorksOnEitherSideOfTheFileSizeLimit) {
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit lowered{rlim_t{20'000} * 1024, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &lowered), 0);
  for (const int bytes : {mebibyte, 40 * mebibyte}) {
    const std::span<char> memory = alloc_mem(bytes);
    pass_on(memory.first(mebibyte));
    memory.back() = 1;
    MPI_Free_mem(memory.data());
  }
  setrlimit(RLIMIT_FSIZE, &before);
}

TEST(OwnMemory, IsReachedToo) {
  std::vector<char> memory(mebibyte);
  pass_on(memory);
}

} // namespace
} // namespace farside::test
