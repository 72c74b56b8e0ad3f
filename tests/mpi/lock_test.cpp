// MPI_Win_lock and MPI_Win_lock_all return holding their locks, unless the program asks otherwise.

#include "mpi/support.hpp"

#include <thread>

namespace farside::test {
namespace {

/// Long enough for another rank to get ahead, if nothing holds it back.
void linger() { std::this_thread::sleep_for(std::chrono::milliseconds{40}); }

/// On another node than rank 0, if there is one.
int far_rank() { return rank_count() - 1; }

Word get(int rank, const TestWindow& window) {
  Word value = -1;
  MPI_Get(&value, 1, MPI_INT64_T, rank, window.at(rank), 1, MPI_INT64_T, window);
  MPI_Win_flush(rank, window);
  return value;
}

TEST(Locks, OnOneWindowGuardAnother) {
  const TestWindow guard{Memory::allocated, 8};
  const TestWindow data{Memory::allocated, 8};
  data.locked([&] {
    for (int i = 0; i < 100; ++i) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, guard);
      const Word more = get(0, data) + 1;
      put(more, 0, data);
      MPI_Win_flush(0, data);
      MPI_Win_unlock(0, guard);
    }
    mpi_barrier();
    EXPECT_EQ(get(0, data), 100 * rank_count());
  });
}

TEST(Locks, LockAllWaitsForAnExclusiveHolderThatItNeverTouches) {
  const TestWindow window{Memory::allocated, 8};
  const TestWindow elsewhere{Memory::allocated, 8};
  MPI_Win_lock_all(MPI_MODE_NOCHECK, elsewhere);
  if (my_rank() == 1) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    mpi_barrier();
    linger();
    window.local()[0] = elsewhere.local()[0] = 7;
    MPI_Win_unlock(1, window);
  } else {
    mpi_barrier();
    MPI_Win_lock_all(0, window);
    MPI_Aint size = 0;
    int unit = 0;
    Word* mapped = nullptr;
    MPI_Win_shared_query(window, 1, &size, &unit, &mapped);
    EXPECT_EQ(size != 0 ? *mapped : get(1, elsewhere), 7);
    MPI_Win_unlock_all(window);
  }
  MPI_Win_unlock_all(elsewhere);
}

TEST(Locks, TakenInRankOrderEndBesideLockAll) {
  const TestWindow window{Memory::allocated, 8};
  const Word five = 5;
  if (my_rank() == far_rank()) {
    MPI_Win_lock_all(0, window);
  }
  mpi_barrier();
  if (my_rank() == 0) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    put(five, 0, window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, far_rank(), 0, window);
    MPI_Win_unlock(far_rank(), window);
    MPI_Win_unlock(0, window);
  } else if (my_rank() == far_rank()) {
    linger();
    EXPECT_EQ(get(0, window), 0);
    MPI_Win_unlock_all(window);
  }
}

TEST(Locks, TwoWindowsInOneOrderEndThoughOneIsLockedWhole) {
  const TestWindow first{Memory::allocated, 8};
  const TestWindow second{Memory::allocated, 8};
  const Word five = 5;
  if (my_rank() == far_rank()) {
    MPI_Win_lock_all(0, first);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, second);
    put(five, 0, second);
    MPI_Win_flush(0, second);
  }
  mpi_barrier();
  if (my_rank() == 0) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, first);
    first.local()[0] = 1;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, second);
    EXPECT_EQ(second.local()[0], 5);
    MPI_Win_unlock(0, second);
    MPI_Win_unlock(0, first);
  } else if (my_rank() == far_rank()) {
    linger();
    EXPECT_EQ(get(0, first), 0);
    MPI_Win_unlock(0, second);
    MPI_Win_unlock_all(first);
  }
}

TEST(Locks, AMessageSentUnderOneFindsItHeld) {
  const TestWindow window{Memory::allocated, 8};
  const Word five = 5;
  if (my_rank() == far_rank()) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    put(five, 0, window);
    mpi_barrier();
    linger();
    MPI_Win_unlock(0, window);
    mpi_barrier();
  } else {
    mpi_barrier();
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    EXPECT_EQ(get(0, window), 5);
    mpi_barrier();
    MPI_Win_unlock(0, window);
  }
}

TEST(Locks, ALocallyCompleteUpdateArrivesBeforeTheUnlock) {
  const TestWindow window{Memory::allocated, 8};
  for (const Word value : {1, 2}) {
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    if (my_rank() == far_rank() && value == 1) {
      MPI_Accumulate(&value, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, MPI_REPLACE, window);
      MPI_Win_flush_local(0, window);
    } else if (my_rank() == far_rank()) {
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Raccumulate(&value, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, MPI_REPLACE, window, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    for (Word seen = 0; my_rank() == 0 && seen != value; std::this_thread::yield()) {
      MPI_Fetch_and_op(nullptr, &seen, MPI_INT64_T, 0, 0, MPI_NO_OP, window);
      MPI_Win_flush(0, window);
    }
    mpi_barrier();
    EXPECT_EQ(get(0, window), value);
    mpi_barrier();
    MPI_Win_unlock(0, window);
  }
}

TEST(Locks, AGetSeesALocallyCompleteAccumulate) {
  constexpr int most = 1 << 15;
  const TestWindow window{Memory::allocated, std::size_t{8} * most};
  const Words ones(most, 1);
  Words seen(most);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
  Word sum = 0;
  for (int count = 512; count <= most && my_rank() == 0; count *= 2) {
    for (int round = 0; round < 5; ++round) {
      MPI_Accumulate(ones.data(), count, MPI_INT64_T, far_rank(), 0, count, MPI_INT64_T, MPI_SUM,
                     window);
      MPI_Win_flush_local(far_rank(), window);
      MPI_Get(seen.data(), count, MPI_INT64_T, far_rank(), 0, count, MPI_INT64_T, window);
      MPI_Win_flush(far_rank(), window);
      EXPECT_EQ(seen[0], ++sum) << count << " words";
    }
  }
  MPI_Win_unlock_all(window);
}

// Rank 1 holds its own lock until all the others have returned from MPI_Win_lock_all.
TEST(Locks, TheInfoKeyDefersThem) {
  const TestWindow window{Memory::allocated, 8, info_of({{"farside_deferred_locks", "true"}})};
  EXPECT_EQ(hint(window, "farside_deferred_locks"), "true");
  if (my_rank() == 1) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    mpi_barrier();
    mpi_barrier();
    linger();
    window.local()[0] = 7;
    MPI_Win_unlock(1, window);
  } else {
    mpi_barrier();
    MPI_Win_lock_all(0, window);
    mpi_barrier();
    EXPECT_EQ(get(1, window), 7);
    MPI_Win_unlock_all(window);
  }
  MPI_Win_set_info(window, info_of({{"farside_deferred_locks", "false"}}));
  EXPECT_EQ(hint(window, "farside_deferred_locks"), "false");
}

} // namespace
} // namespace farside::test
