// What a plain MPI program completes while every other rank is stopped.

#include "mpi/support.hpp"
#include "offload/stop.hpp"

namespace farside::test {
namespace {

int target() { return rank_count() - 1; }

Words get(const TestWindow& window, int count) {
  Words result(static_cast<std::size_t>(count));
  MPI_Get(result.data(), count, MPI_INT64_T, target(), window.at(target()), count, MPI_INT64_T,
          window);
  MPI_Win_flush(target(), window);
  return result;
}

/// Connections are made, and a region is first used, while the target still runs.
void after_contact(const TestWindow& window, const std::function<void()>& work) {
  window.locked([&] {
    get(window, 1);
    with_others_stopped(work);
  });
}

TEST(StoppedTarget, TakesPutsGetsAndRequestsOfAnySize) {
  constexpr int longest = 40'000;
  for (const Memory memory : all_memories) {
    const TestWindow window{memory, longest * sizeof(Word)};
    after_contact(window, [&] {
      for (const int count : {1, 9, 600, longest}) {
        const MPI_Aint at = window.at(target());
        const Words first = pattern(1, static_cast<std::size_t>(count));
        MPI_Put(first.data(), count, MPI_INT64_T, target(), at, count, MPI_INT64_T, window);
        MPI_Win_flush(target(), window);
        EXPECT_EQ(get(window, count), first);

        const Words second = pattern(2, first.size());
        Words result(first.size());
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Rput(second.data(), count, MPI_INT64_T, target(), at, count, MPI_INT64_T, window,
                 &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Win_flush_all(window);
        MPI_Rget(result.data(), count, MPI_INT64_T, target(), at, count, MPI_INT64_T, window,
                 &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT_EQ(result, second);
      }
    });
  }
}

TEST(StoppedTarget, TakesAVectorOfAFewBlocks) {
  const TestWindow window{Memory::malloced, 8 * sizeof(Word)};
  const Type vector = make_type(MPI_Type_vector, 3, 2, 3, MPI_INT64_T);
  after_contact(window, [&] {
    const Words source{1, 2, 3, 4, 5, 6};
    MPI_Put(source.data(), 6, MPI_INT64_T, target(), 0, 1, vector, window);
    MPI_Win_flush(target(), window);
    EXPECT_EQ(get(window, 8), (Words{1, 2, 0, 3, 4, 0, 5, 6}));
  });
}

TEST(StoppedOwner, GivesOutEveryKindOfLock) {
  const TestWindow window{Memory::allocated, sizeof(Word)};
  with_others_stopped([&] {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target(), 0, window);
    const Word five = 5;
    put(five, target(), window);
    MPI_Win_unlock(target(), window);
    MPI_Win_lock(MPI_LOCK_SHARED, target(), 0, window);
    EXPECT_EQ(get(window, 1), Words{5});
    MPI_Win_unlock(target(), window);
    MPI_Win_lock_all(0, window);
    EXPECT_EQ(get(window, 1), Words{5});
    MPI_Win_unlock_all(window);
  });
}

void expect_any_atomic(const TestWindow& window) {
  after_contact(window, [&] {
    const MPI_Aint at = window.at(target());
    const Word three = 3;
    const Word nine = 9;
    Word old = 0;
    MPI_Accumulate(&three, 1, MPI_INT64_T, target(), at, 1, MPI_INT64_T, MPI_SUM, window);
    MPI_Accumulate(&three, 1, MPI_INT64_T, target(), at, 1, MPI_INT64_T, MPI_PROD, window);
    MPI_Compare_and_swap(&three, &nine, &old, MPI_INT64_T, target(), at, window);
    MPI_Win_flush(target(), window);
    EXPECT_EQ(old, 9);
    EXPECT_EQ(get(window, 1), Words{3});

    const std::array<std::int16_t, 2> shorts{4, 5};
    std::array<std::int16_t, 2> found{};
    for (int round = 0; round < 2; ++round) {
      MPI_Get_accumulate(shorts.data(), 2, MPI_INT16_T, found.data(), 2, MPI_INT16_T, target(),
                         at + 8, 2, MPI_INT16_T, MPI_SUM, window);
      MPI_Win_flush(target(), window);
    }
    EXPECT_EQ(found, shorts);
  });
}

TEST(StoppedOwner, TakesAnyAtomicAfterAnInfoKeyHasPromisedSingleOnes) {
  for (const auto& entry :
       {std::pair{"acc_single_intrinsic", "true"}, std::pair{"accumulate_max_bytes", "8"}}) {
    const TestWindow window{Memory::allocated, 16, info_of({entry})};
    EXPECT_EQ(hint(window, entry.first), entry.second);
    expect_any_atomic(window);
  }
}

/// For a run with no progress thread, and for one with osc_rdma_acc_single_intrinsic.
TEST(Undeclared, AtomicsCompleteAllTheSame) { expect_any_atomic({Memory::malloced, 16}); }

TEST(Unserved, RegionsTakeAnyAtomic) { expect_any_atomic({Memory::dynamic, 16}); }

} // namespace
} // namespace farside::test
