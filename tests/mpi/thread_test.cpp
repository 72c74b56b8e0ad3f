// MPI_THREAD_MULTIPLE: these need --mpi-threads.

#include "mpi/support.hpp"

#include <thread>

namespace farside::test {
namespace {

void in_threads(int count, const std::function<void(int)>& work) {
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  ASSERT_EQ(level, MPI_THREAD_MULTIPLE);
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int thread = 0; thread < count; ++thread) {
    threads.emplace_back(work, thread);
  }
}

TEST(Threads, AFlushCoversEveryThreadsOperations) {
  const TestWindow window{Memory::malloced, 32};
  const Type apart = make_type(MPI_Type_vector, 2, 1, 2, MPI_INT64_T); // all meet it at once
  const Words ones{1, 1};
  MPI_Win_lock_all(0, window);
  in_threads(3, [&](int /*thread*/) {
    for (int i = 0; i < 200; ++i) {
      MPI_Accumulate(ones.data(), 2, MPI_INT64_T, next_rank(), 0, 1, apart, MPI_SUM, window);
    }
  });
  MPI_Win_flush(next_rank(), window);
  mpi_barrier();
  MPI_Win_sync(window);
  EXPECT_EQ(window.contents(), (Words{600, 0, 600, 0}));
  MPI_Win_unlock_all(window);
}

TEST(Threads, EachLocksATargetOfItsOwnAndWaitsForItsRequests) {
  const TestWindow window{Memory::malloced, 8};
  in_threads(rank_count(), [&](int target) {
    for (int i = 0; i < 10; ++i) {
      Word value = 0;
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
      MPI_Rget(&value, 1, MPI_INT64_T, target, 0, 1, MPI_INT64_T, window, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      ++value;
      MPI_Put(&value, 1, MPI_INT64_T, target, 0, 1, MPI_INT64_T, window);
      MPI_Win_unlock(target, window);
    }
  });
  MPI_Win_fence(0, window); // which would refuse if the count of locks had gone wrong
  EXPECT_EQ(window.contents(), Words{10L * rank_count()});
}

TEST(Threads, EachMakesWindowsOnACommunicatorOfItsOwn) {
  std::array<MPI_Comm, 2> communicators{};
  for (MPI_Comm& communicator : communicators) {
    MPI_Comm_dup(MPI_COMM_WORLD, &communicator);
  }
  in_threads(2, [&](int thread) {
    for (Word value = 100L * thread; value < 100L * thread + 3; ++value) {
      Word* base = nullptr;
      MPI_Win window = MPI_WIN_NULL;
      MPI_Win_allocate(8, 8, MPI_INFO_NULL, communicators.at(static_cast<std::size_t>(thread)),
                       &base, &window);
      MPI_Win_fence(0, window);
      MPI_Put(&value, 1, MPI_INT64_T, next_rank(), 0, 1, MPI_INT64_T, window);
      MPI_Win_fence(0, window);
      EXPECT_EQ(*base, value);
      MPI_Win_free(&window);
    }
  });
  for (MPI_Comm& communicator : communicators) {
    MPI_Comm_free(&communicator);
  }
}

} // namespace
} // namespace farside::test
