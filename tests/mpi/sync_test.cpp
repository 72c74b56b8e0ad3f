// Epochs, requests, and progress in company with the host's own traffic.

#include "mpi/support.hpp"

#include <algorithm>
#include <numeric>
#include <thread>

namespace farside::test {
namespace {

Word atomic_read(int rank, const TestWindow& window) {
  Word value = 0;
  MPI_Fetch_and_op(nullptr, &value, MPI_INT64_T, rank, window.at(rank), MPI_NO_OP, window);
  MPI_Win_flush(rank, window);
  return value;
}

class Sync : public testing::TestWithParam<Memory> {};
INSTANTIATE_TEST_SUITE_P(, Sync, testing::ValuesIn(all_memories), name_of);

TEST_P(Sync, FencesWithAssertions) {
  const TestWindow window{GetParam(), 16};
  for (Word round = 1; round <= 5; ++round) {
    Word seen = 0;
    window.local()[1] = -round;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    put(round, next_rank(), window);
    MPI_Get(&seen, 1, MPI_INT64_T, next_rank(), window.at(next_rank(), 8), 1, MPI_INT64_T, window);
    MPI_Win_fence(MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOSUCCEED, window);
    EXPECT_EQ(window.local()[0], round);
    EXPECT_EQ(seen, -round);
  }
}

TEST_P(Sync, PostStartCompleteWaitAroundARing) {
  const TestWindow window{GetParam(), 8};
  const Group origins = group_of({previous_rank()});
  const Group targets = group_of({next_rank()});
  for (Word round = 1; round <= 6; ++round) {
    const int assertion = round > 4 ? MPI_MODE_NOCHECK : 0;
    MPI_Win_post(origins, assertion, window);
    if (assertion != 0) {
      mpi_barrier();
    }
    MPI_Win_start(targets, assertion, window);
    put(round, next_rank(), window);
    MPI_Win_complete(window);
    if (round % 2 == 0) {
      MPI_Win_wait(window);
    } else {
      for (int ended = 0; MPI_Win_test(window, &ended), ended == 0;) {
        std::this_thread::yield();
      }
    }
    EXPECT_EQ(window.local()[0], round);
  }
}

TEST_P(Sync, ExclusiveLocksExclude) {
  const TestWindow window{GetParam(), 8};
  for (int i = 0; i < 20; ++i) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    Word value = 0;
    if (my_rank() == 0) {
      ++window.local()[0]; // a lock on oneself covers plain loads and stores
    } else {
      MPI_Get(&value, 1, MPI_INT64_T, 0, window.at(0), 1, MPI_INT64_T, window);
      MPI_Win_flush(0, window);
      put(++value, 0, window);
    }
    MPI_Win_unlock(0, window);
  }
  window.locked([&] { EXPECT_EQ(atomic_read(0, window), 20 * rank_count()); });
}

TEST_P(Sync, SharedLocksAreHeldTogetherAndOnSeveralRanks) {
  const TestWindow window{GetParam(), 8 * static_cast<std::size_t>(rank_count())};
  const Word one = 1;
  for (int rank = 0; rank < rank_count(); ++rank) {
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window);
    put(one, rank, window, static_cast<std::size_t>(my_rank()));
  }
  MPI_Win_flush_local_all(window);
  MPI_Win_flush_all(window);
  mpi_barrier();
  MPI_Win_sync(window);
  EXPECT_EQ(window.contents(), Words(window.local().size(), 1));
  for (int rank = 0; rank < rank_count(); ++rank) {
    MPI_Win_unlock(rank, window);
  }
}

// Two ranks each raise a flag, flush, and read the other's. At least one must see it raised, which
// a processor does not promise unless the flush is a fence.
TEST(Flush, KeepsAGetBehindAPutOrAnAtomic) {
  const std::size_t rounds = std::string{std::getenv("TEST_NODES")} == "1" ? 20'000 : 50;
  const TestWindow window{Memory::allocated, 128 * (rounds + 1)};
  const auto flag = [&](std::size_t round, int rank) {
    return window.at(0, 128 * round + 64 * static_cast<std::size_t>(rank));
  };
  const Word one = 1;
  Words seen(rounds);
  window.locked([&] {
    for (std::size_t round = 0; round < rounds && my_rank() < 2; ++round) {
      Word old = 0;
      if (round % 2 == 0) {
        MPI_Put(&one, 1, MPI_INT64_T, 0, flag(round, my_rank()), 1, MPI_INT64_T, window);
      } else {
        MPI_Fetch_and_op(&one, &old, MPI_INT64_T, 0, flag(round, my_rank()), MPI_SUM, window);
      }
      MPI_Win_flush(0, window);
      MPI_Get(&seen[round], 1, MPI_INT64_T, 0, flag(round, 1 - my_rank()), 1, MPI_INT64_T, window);
      MPI_Win_flush(0, window);
      // Keeps the two in step, but not so often that sharing one core makes it slow.
      for (Word other = 0; round % 16 == 0 && other == 0; MPI_Win_sync(window)) {
        MPI_Get(&other, 1, MPI_INT64_T, 0, flag(round, 1 - my_rank()), 1, MPI_INT64_T, window);
        MPI_Win_flush(0, window);
      }
    }
  });
  MPI_Allreduce(MPI_IN_PLACE, seen.data(), static_cast<int>(rounds), MPI_INT64_T, MPI_SUM,
                MPI_COMM_WORLD);
  EXPECT_EQ(std::count(seen.begin(), seen.end(), 0), 0);
}

TEST(Epochs, EmptyOnesAndChangesOfMode) {
  const TestWindow window{Memory::allocated, 8};
  const Word five = 5;
  MPI_Win_fence(0, window);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next_rank(), 0, window);
  put(five, next_rank(), window);
  MPI_Win_unlock(next_rank(), window);
  MPI_Win_post(MPI_GROUP_EMPTY, 0, window);
  MPI_Win_start(MPI_GROUP_EMPTY, 0, window);
  MPI_Win_complete(window);
  MPI_Win_wait(window);
  MPI_Win_fence(0, window);
  EXPECT_EQ(window.contents(), Words{5});
}

class Requests : public testing::TestWithParam<Memory> {};
INSTANTIATE_TEST_SUITE_P(, Requests, testing::ValuesIn(all_memories), name_of);

TEST_P(Requests, MixWithTheHostsOwn) {
  constexpr int count = 3000;
  constexpr std::size_t bytes = std::size_t{8} * count;
  const TestWindow window{GetParam(), 3 * bytes};
  const Words mine = pattern(my_rank(), count);
  std::copy(mine.begin(), mine.end(), window.local().begin());
  const int to = next_rank();
  using Finish = void (*)(std::span<MPI_Request>);
  const std::initializer_list<Finish> ways {
    [](std::span<MPI_Request> all) {
      std::vector<MPI_Status> statuses(all.size());
      MPI_Waitall(static_cast<int>(all.size()), all.data(), statuses.data());
    },
        [](std::span<MPI_Request> all) {
          for (int index = 0; index != MPI_UNDEFINED;) {
            MPI_Waitany(static_cast<int>(all.size()), all.data(), &index, MPI_STATUS_IGNORE);
          }
        },
        [](std::span<MPI_Request> all) {
          std::vector<int> indices(all.size());
          std::vector<MPI_Status> statuses(all.size());
          for (int ended = 0; ended != MPI_UNDEFINED;) {
            MPI_Waitsome(static_cast<int>(all.size()), all.data(), &ended, indices.data(),
                         statuses.data());
            EXPECT_NE(ended, 0);
          }
        },
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
        [](std::span<MPI_Request> all) {
          std::vector<MPI_Status> statuses(all.size());
          for (int done = 0; done == 0; std::this_thread::yield()) {
            MPI_Request_get_status_all(static_cast<int>(all.size()), all.data(), &done,
                                       statuses.data());
          }
          for (MPI_Request& request : all) {
            MPI_Request_free(&request);
          }
        },
#endif
        [](std::span<MPI_Request> all) {
          std::vector<MPI_Status> statuses(all.size());
          for (int done = 0; done == 0; std::this_thread::yield()) {
            MPI_Testall(static_cast<int>(all.size()), all.data(), &done, statuses.data());
          }
        }
  };
  for (const Finish finish : ways) {
    Words source = mine;
    Words got(count);
    Words fetched(count);
    int token = -1;
    std::array<MPI_Request, 7> requests{};
    window.locked([&] {
      MPI_Irecv(&token, 1, MPI_INT, previous_rank(), 0, MPI_COMM_WORLD, requests.data());
      MPI_Rget(got.data(), count, MPI_INT64_T, to, window.at(to), count, MPI_INT64_T, window,
               &requests[1]);
      MPI_Rput(source.data(), count, MPI_INT64_T, to, window.at(to, bytes), count, MPI_INT64_T,
               window, &requests[2]);
      MPI_Raccumulate(source.data(), count, MPI_INT64_T, to, window.at(to, 2 * bytes), count,
                      MPI_INT64_T, MPI_REPLACE, window, &requests[3]);
      MPI_Rget_accumulate(source.data(), count, MPI_INT64_T, fetched.data(), count, MPI_INT64_T, to,
                          window.at(to, 2 * bytes), count, MPI_INT64_T, MPI_BXOR, window,
                          &requests[4]);
      MPI_Rput(source.data(), 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window, &requests[5]);
      MPI_Isend(&to, 1, MPI_INT, to, 0, MPI_COMM_WORLD, &requests[6]);
      finish(requests);
      std::fill(source.begin(), source.end(), -1); // free for reuse, though not yet flushed
      EXPECT_EQ(got, pattern(to, count));
      EXPECT_EQ(fetched, mine);
      EXPECT_EQ(token, my_rank());
    });
    const Words all = window.contents();
    EXPECT_EQ(Words(all.begin() + count, all.end() - count), pattern(previous_rank(), count));
    EXPECT_EQ(Words(all.end() - count, all.end()), Words(count));
  }
}

TEST_P(Requests, ThousandsAtOnceOutliveTheirEpoch) {
  constexpr std::size_t count = 2000;
  const TestWindow window{GetParam(), 8 * count};
  const Words mine = pattern(my_rank(), count);
  std::copy(mine.begin(), mine.end(), window.local().begin());
  Words got(count);
  std::vector<MPI_Request> requests(count);
  window.locked([&] {
    for (std::size_t i = 0; i < count; ++i) {
      MPI_Rget(&got[i], 1, MPI_INT64_T, next_rank(), window.at(next_rank(), 8 * i), 1, MPI_INT64_T,
               window, &requests[i]);
    }
  });
  EXPECT_EQ(got, pattern(next_rank(), count));
  for (MPI_Request& request : requests) {
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_EQ(request, MPI_REQUEST_NULL);
  }
}

/// Rank 1 sends rank 0 more than the host buffers, which takes rank 0's help, and only then does
/// what rank 0 waits for in `waiting`.
void send_before(const std::function<void()>& awaited, const std::function<void()>& waiting) {
  constexpr int count = 1 << 18;
  Words message = pattern(my_rank(), count);
  MPI_Request request = MPI_REQUEST_NULL;
  if (my_rank() == 0) {
    MPI_Irecv(message.data(), count, MPI_INT64_T, 1, 0, MPI_COMM_WORLD, &request);
    MPI_Send(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    waiting();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_EQ(message, pattern(1, count));
    return;
  }
  if (my_rank() == 1) {
    MPI_Recv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::this_thread::sleep_for(std::chrono::milliseconds{20}); // until rank 0 has left the host
    MPI_Ssend(message.data(), count, MPI_INT64_T, 0, 0, MPI_COMM_WORLD);
  }
  awaited();
}

TEST(Progress, TheHostAdvancesWhileAFenceWaits) {
  const TestWindow window{Memory::allocated, 8};
  const auto fence = [&] { MPI_Win_fence(0, window); };
  send_before(fence, fence);
}

TEST(Progress, TheHostAdvancesWhileAProgramSpinsOnFlushes) {
  const TestWindow window{Memory::allocated, 8};
  const Word one = 1;
  window.locked([&] {
    send_before(
        [&] {
          MPI_Accumulate(&one, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, MPI_SUM, window);
          MPI_Win_flush(0, window);
        },
        [&] {
          while (atomic_read(0, window) != rank_count() - 1) {
          }
        });
  });
}

// The suite also runs this without the progress thread, where the host has a hook.
TEST(Progress, ATargetServesOthersFromInsideTheHost) {
  const TestWindow window{Memory::malloced, 8};
  const Word one = 1;
  if (my_rank() == 0) {
    for (int rank = 1; rank < rank_count(); ++rank) {
      MPI_Recv(nullptr, 0, MPI_INT, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    EXPECT_EQ(window.local()[0], rank_count() - 1);
    MPI_Win_unlock(0, window);
  } else {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Accumulate(&one, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, MPI_SUM, window);
    MPI_Win_unlock(0, window);
    MPI_Send(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
}

} // namespace
} // namespace farside::test
