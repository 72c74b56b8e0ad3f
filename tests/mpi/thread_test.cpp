// MPI_THREAD_MULTIPLE: these need --mpi-threads.

#include "mpi/support.hpp"

#include <algorithm>
#include <barrier>
#include <deque>
#include <map>
#include <set>
#include <thread>

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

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

// Each thread is the first to address one target, and then takes turns with the others on all.
TEST(Threads, AccumulatesKeepTheirOrderAndEveryFlushCoversAllContexts) {
  constexpr int threads = 3;
  constexpr Word rounds = 30;
  const TestWindow window{Memory::malloced, 8 * static_cast<std::size_t>(rank_count())};
  const MPI_Aint mine = 8L * my_rank();
  const Words values = pattern(0, rounds * threads);
  const auto replace = [&](const Word& value, int target) {
    MPI_Accumulate(&value, 1, MPI_INT64_T, target, mine, 1, MPI_INT64_T, MPI_REPLACE, window);
  };
  const std::array<std::function<void()>, 3> endings{[&] { MPI_Win_flush_all(window); },
                                                     [&] {
                                                       for (int target = 0; target < rank_count();
                                                            ++target) {
                                                         MPI_Win_flush(target, window);
                                                       }
                                                     },
                                                     [&] {
                                                       MPI_Win_unlock_all(window);
                                                       MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
                                                     }};
  for (const std::function<void()>& ending : endings) {
    std::barrier turn{threads};
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    in_threads(threads, [&](int thread) {
      replace(values.front(), (my_rank() + 1 + thread) % rank_count());
      for (std::size_t step = 0; step < values.size(); ++step) {
        turn.arrive_and_wait();
        for (int target = 0; target < rank_count() && static_cast<int>(step) % threads == thread;
             ++target) {
          replace(values[step], target);
        }
      }
    });
    ending();
    mpi_barrier();
    MPI_Win_sync(window);
    EXPECT_EQ(window.contents(), Words(window.local().size(), values.back()));
    std::ranges::fill(window.local(), 0);
    MPI_Win_unlock_all(window);
    mpi_barrier();
  }
}

/// Runs `work` on a thread with a further context: this one takes the default context first.
void on_further_context(const std::function<void()>& work) {
  const TestWindow other{Memory::malloced, 8};
  const Word value = 1;
  other.locked([&] { put(value, next_rank(), other); });
  in_threads(1, [&](int /*thread*/) { work(); });
}

TEST(Threads, EveryEndOfAnEpochCompletesAFurtherContext) {
  const TestWindow window{Memory::malloced, 8};
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Win_get_group(window, &all);
  const auto start = [&] {
    MPI_Win_post(all, 0, window);
    MPI_Win_start(all, 0, window);
  };
  const auto complete = [&] {
    MPI_Win_complete(window);
    MPI_Win_wait(window);
  };
  const std::array<std::pair<std::function<void()>, std::function<void()>>, 3> epochs{
      {{[&] { MPI_Win_lock_all(0, window); }, [&] { MPI_Win_unlock_all(window); }},
       {start, complete},
       {[&] { MPI_Win_fence(0, window); }, [&] { MPI_Win_fence(MPI_MODE_NOSUCCEED, window); }}}};
  Word value = 0;
  for (const auto& [begin, end] : epochs) {
    ++value;
    begin();
    on_further_context([&] { put(value, next_rank(), window); });
    end();
    mpi_barrier();
    EXPECT_EQ(window.local()[0], value);
    mpi_barrier();
  }
  MPI_Group_free(&all);
}

TEST(Threads, AnUnlockReportsWhatAFurtherContextWasRefused) {
  const TestWindow window{Memory::dynamic, 8};
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  const Word value = 1;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, my_rank(), 0, window);
  on_further_context(
      [&] { MPI_Put(&value, 1, MPI_INT64_T, my_rank(), 64, 1, MPI_INT64_T, window); });
  int error_class = MPI_SUCCESS;
  MPI_Error_class(MPI_Win_unlock(my_rank(), window), &error_class);
  EXPECT_EQ(error_class, MPI_ERR_RMA_RANGE);
}

/// The TCP connections of this process that carry at least `bytes` during `work`.
std::set<int> connections_used(std::size_t bytes, const std::function<void()>& work) {
  const auto bytes_sent = [] {
    std::map<int, std::uint64_t> sent;
    for (int fd = 0; fd < 1024; ++fd) {
      tcp_info info{};
      socklen_t size = sizeof info;
      if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0) {
        sent[fd] = info.tcpi_bytes_sent;
      }
    }
    return sent;
  };
  std::map<int, std::uint64_t> before = bytes_sent();
  work();
  std::set<int> used;
  for (const auto& [fd, sent] : bytes_sent()) {
    if (sent - before[fd] >= bytes) {
      used.insert(fd);
    }
  }
  return used;
}

/// A context has a lock and an endpoint of its own, and over TCP so has its own connections. These
/// need such a network between all ranks.
class ThreadsOverTcp : public testing::Test {
protected:
  static constexpr int threads = 3;
  static constexpr std::size_t bytes = 32 << 10;

  /// What rank 0 uses when each thread sends `bytes` to the window and the target that it is given.
  std::set<int> connections(bool by_threads,
                            const std::function<std::pair<std::size_t, int>(int)>& place) {
    const Words values = pattern(++round, bytes / 8);
    std::barrier all_alive{by_threads ? threads : 1};
    const auto send = [&](int thread) {
      const auto [index, target] = place(thread);
      MPI_Win_lock(MPI_LOCK_SHARED, target, 0, windows[index]);
      MPI_Put(values.data(), bytes, MPI_BYTE, target, 0, bytes, MPI_BYTE, windows[index]);
      MPI_Win_unlock(target, windows[index]);
      all_alive.arrive_and_wait();
    };
    std::set<int> used = connections_used(bytes, [&] {
      if (my_rank() == 0 && by_threads) {
        in_threads(threads, send);
      }
      for (int thread = 0; my_rank() == 0 && !by_threads && thread < threads; ++thread) {
        send(thread);
      }
    });
    mpi_barrier();
    for (int thread = 0; thread < threads; ++thread) {
      const auto [index, target] = place(thread);
      EXPECT_TRUE(my_rank() != target || windows[index].contents() == values);
    }
    mpi_barrier();
    return used;
  }

  void SetUp() override {
    for (int thread = 0; thread < threads; ++thread) {
      windows.emplace_back(Memory::allocated, bytes);
    }
  }

  std::deque<TestWindow> windows;
  int round = 0;
};

TEST_F(ThreadsOverTcp, OnDifferentWindowsShareNoEndpoint) {
  const auto own_window = [](int thread) { return std::pair{static_cast<std::size_t>(thread), 1}; };
  const std::set<int> alone = connections(false, own_window);
  const std::set<int> together = connections(true, own_window);
  EXPECT_EQ(alone.size(), my_rank() == 0 ? 1 : 0);
  EXPECT_EQ(together.size(), my_rank() == 0 ? threads : 0);
}

TEST_F(ThreadsOverTcp, OnDifferentTargetsLeaveTheDefaultEndpoint) {
  const auto own_target = [](int thread) { return std::pair{std::size_t{0}, 1 + thread}; };
  std::set<int> all = connections(false, own_target);
  all.merge(connections(true, own_target));
  EXPECT_EQ(all.size(), my_rank() == 0 ? 2 * threads : 0);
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
