// Calls that the standard forbids, but whose meaning is plain, and which Open MPI or MPICH accepts.

#include "mpi/support.hpp"

namespace farside::test {
namespace {

/// A shared window of one word for each rank of this host.
class NodeWindow {
public:
  explicit NodeWindow(int unit, MPI_Info info = MPI_INFO_NULL) {
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node_);
    MPI_Comm_rank(node_, &rank);
    MPI_Comm_size(node_, &size);
    MPI_Win_allocate_shared(8, unit, info, node_, &word, &handle);
  }
  NodeWindow(const NodeWindow&) = delete;
  NodeWindow& operator=(const NodeWindow&) = delete;
  ~NodeWindow() {
    MPI_Win_free(&handle);
    MPI_Comm_free(&node_);
  }

  void put_to_next(const Word& value, MPI_Aint displacement = 0) const {
    MPI_Put(&value, 1, MPI_INT64_T, (rank + 1) % size, displacement, 1, MPI_INT64_T, handle);
  }

  MPI_Win handle = MPI_WIN_NULL;
  Word* word = nullptr;
  int rank = 0;
  int size = 0;

private:
  MPI_Comm node_ = MPI_COMM_NULL;
};

MPI_Aint next_ranks_address(const void* mine) {
  MPI_Aint address = 0;
  MPI_Get_address(mine, &address);
  MPI_Sendrecv_replace(&address, 1, MPI_AINT, previous_rank(), 0, next_rank(), 0, MPI_COMM_WORLD,
                       MPI_STATUS_IGNORE);
  return address;
}

TEST(Leniency, AUnitOfZeroTakesEveryDisplacementToTheStart) {
  for (const int unit : {0, my_rank() % 2}) {
    const NodeWindow window{unit};
    MPI_Aint size = 0;
    int reported = -1;
    Word* base = nullptr;
    MPI_Win_shared_query(window.handle, window.rank, &size, &reported, &base);
    EXPECT_EQ(reported, unit);
    MPI_Win_shared_query(window.handle, (window.rank + 1) % window.size, &size, &reported, &base);
    const Word five = 5;
    MPI_Win_fence(0, window.handle);
    window.put_to_next(five, reported == 0 ? 99 : 0);
    MPI_Win_fence(0, window.handle);
    EXPECT_EQ(*window.word, 5);
  }
}

TEST(Leniency, ASharedWindowNeedsNoEpochAndIgnoresNoLocks) {
  const NodeWindow window{8, info_of({{"no_locks", "true"}})};
  const Words values{1, 2};
  window.put_to_next(values[0]);
  MPI_Win_flush(0, window.handle);
  MPI_Win_flush_all(window.handle);
  mpi_barrier();
  EXPECT_EQ(*window.word, 1);
  for (const int assertion : {0, int{MPI_MODE_NOCHECK}}) {
    MPI_Win_lock_all(assertion, window.handle);
    MPI_Win_fence(0, window.handle);
    window.put_to_next(values[1]);
    MPI_Win_fence(0, window.handle);
    EXPECT_EQ(*window.word, 2);
    MPI_Win_unlock_all(window.handle);
  }
}

TEST(Leniency, NoLocksAllowsAnUncheckedEpoch) {
  const TestWindow window{Memory::allocated, 8, info_of({{"no_locks", "1"}})};
  EXPECT_EQ(hint(window, "no_locks"), "true");
  EXPECT_EQ(MPI_Win_lock_all(MPI_MODE_NOCHECK, window), MPI_SUCCESS);
  MPI_Win_unlock_all(window);
  EXPECT_EQ(MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, window), MPI_SUCCESS);
  MPI_Win_unlock(0, window);
}

TEST(Leniency, FreeingEndsAnyEpoch) {
  const Group origins = group_of({previous_rank()});
  const Group targets = group_of({next_rank()});
  for (const Word kind : {1, 2, 3, 4}) {
    Word word = 0;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create(&word, 8, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    if (kind == 1) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next_rank(), 0, window);
    } else if (kind == 2) {
      MPI_Win_lock_all(0, window);
    } else {
      MPI_Win_post(origins, 0, window);
      MPI_Win_start(targets, 0, window);
    }
    MPI_Put(&kind, 1, MPI_INT64_T, next_rank(), 0, 1, MPI_INT64_T, window);
    if (kind == 4 && my_rank() == 0) {
      MPI_Win_wait(window);
    }
    EXPECT_EQ(MPI_Win_free(&window), MPI_SUCCESS);
    EXPECT_EQ(word, kind);
  }
}

TEST(Leniency, LockAllMayFollowALockAndEitherMayEndFirst) {
  const TestWindow window{Memory::allocated, 8};
  const Word one = 1;
  const auto add = [&](int rank) {
    MPI_Accumulate(&one, 1, MPI_INT64_T, rank, 0, 1, MPI_INT64_T, MPI_SUM, window);
  };
  for (const int assertion : {0, int{MPI_MODE_NOCHECK}}) {
    MPI_Win_lock(MPI_LOCK_SHARED, my_rank(), 0, window);
    MPI_Win_lock(MPI_LOCK_SHARED, next_rank(), 0, window);
    MPI_Win_lock_all(assertion, window);
    MPI_Win_unlock(my_rank(), window);
    add(my_rank());
    add(previous_rank());
    MPI_Win_unlock_all(window);
    add(next_rank());
    MPI_Win_unlock(next_rank(), window);
  }
  mpi_barrier();
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, my_rank(), 0, window); // so no lock was left behind
  EXPECT_EQ(window.contents(), Words{6});
  MPI_Win_unlock(my_rank(), window);
}

TEST(Leniency, AStartOnNobodyNeedsNoComplete) {
  const TestWindow window{Memory::allocated, 8};
  MPI_Win_start(MPI_GROUP_EMPTY, 0, window);
  EXPECT_EQ(MPI_Win_start(MPI_GROUP_EMPTY, 0, window), MPI_SUCCESS);
  EXPECT_EQ(MPI_Win_fence(0, window), MPI_SUCCESS);
}

TEST(Leniency, ANullBaseMayHaveASize) {
  for (const std::size_t count : {std::size_t{4}, std::size_t{4096}}) {
    Words table = pattern(0, count);
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create(my_rank() == 0 ? table.data() : nullptr, 8 * std::ssize(table), 8, MPI_INFO_NULL,
                   MPI_COMM_WORLD, &window);
    Word seen = 0;
    MPI_Win_fence(0, window);
    MPI_Get(&seen, 1, MPI_INT64_T, 0, 3, 1, MPI_INT64_T, window);
    MPI_Win_fence(0, window);
    EXPECT_EQ(seen, table[3]);
    MPI_Win_free(&window);
  }
}

TEST(Leniency, AWindowMaySpanTheAddressSpace) {
  constexpr int count = 100'000;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(MPI_BOTTOM, MPI_Aint{1} << 47, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  Words on_heap(count);
  Word on_stack = 1;
  const MPI_Aint heap = next_ranks_address(on_heap.data());
  const MPI_Aint stack = next_ranks_address(&on_stack);
  MPI_Aint own_stack = 0;
  MPI_Get_address(&on_stack, &own_stack);
  const Words mine = pattern(my_rank(), count);
  const Word two = 2;
  Words back(count);
  MPI_Win_fence(0, window);
  MPI_Put(mine.data(), count, MPI_INT64_T, next_rank(), heap, count, MPI_INT64_T, window);
  MPI_Accumulate(&two, 1, MPI_INT64_T, next_rank(), stack, 1, MPI_INT64_T, MPI_SUM, window);
  MPI_Accumulate(&two, 1, MPI_INT64_T, my_rank(), own_stack, 1, MPI_INT64_T, MPI_SUM, window);
  MPI_Win_fence(0, window);
  MPI_Get(back.data(), count, MPI_INT64_T, next_rank(), heap, count, MPI_INT64_T, window);
  MPI_Win_fence(0, window);
  EXPECT_EQ(on_stack, 5);
  EXPECT_TRUE(on_heap == pattern(previous_rank(), count));
  EXPECT_TRUE(back == mine);
  MPI_Win_free(&window);
}

TEST(Leniency, ADatatypeMayMakeUpForANegativeDisplacement) {
  const TestWindow window{Memory::dynamic, 32};
  const std::array places{window.at(next_rank(), 4096), window.at(next_rank(), 4096 + 16)};
  const Type one = make_type(MPI_Type_create_hindexed_block, 1, 1, places.data(), MPI_INT64_T);
  const Type two = make_type(MPI_Type_create_hindexed_block, 2, 1, places.data(), MPI_INT64_T);
  const Words values{1, 2};
  window.locked([&] {
    MPI_Put(values.data(), 2, MPI_INT64_T, next_rank(), -4096, 1, two, window);
    MPI_Accumulate(&values[1], 1, MPI_INT64_T, next_rank(), -4088, 1, one, MPI_SUM, window);
  });
  EXPECT_EQ(window.contents(), (Words{1, 2, 2, 0}));
}

template <class T> void expect_swap(MPI_Datatype type, T held, T desired) {
  const TestWindow window{Memory::allocated, sizeof(T)};
  window.local<T>()[0] = held;
  T first{};
  T second{};
  window.locked([&] {
    MPI_Compare_and_swap(&desired, &held, &first, type, next_rank(), 0, window);
    MPI_Compare_and_swap(&held, &held, &second, type, next_rank(), 0, window);
  });
  EXPECT_EQ(first, held);
  EXPECT_EQ(second, desired);
  EXPECT_EQ(window.local<T>()[0], desired);
}

TEST(Leniency, CompareAndSwapTakesAnyWord) {
  expect_swap(MPI_DOUBLE, 1.5, 2.5);
  expect_swap(MPI_FLOAT, 1.5F, 2.5F);
  expect_swap(MPI_2INT, std::array{1, 2}, std::array{1, 3});
  expect_swap(make_type(MPI_Type_contiguous, 2, MPI_CHAR), std::array{'a', 'b'},
              std::array{'c', 'd'});
}

TEST(Leniency, FetchAndOpTakesADerivedTypeOrAnOperationOfTheProgramsOwn) {
  const TestWindow window{Memory::allocated, 24};
  MPI_Op shift_in = MPI_OP_NULL;
  MPI_Op_create(
      [](void* in, void* held, int* /*count*/, MPI_Datatype* /*type*/) {
        *static_cast<Word*>(held) = 2 * *static_cast<Word*>(held) + *static_cast<Word*>(in);
      },
      0, &shift_in);
  const Type two = make_type(MPI_Type_contiguous, 2, MPI_INT64_T);
  const Words values{1, 2};
  Words old{-1, -1, -1};
  window.locked([&] {
    MPI_Fetch_and_op(values.data(), old.data(), two, next_rank(), 0, MPI_SUM, window);
    for (int i = 0; i < 5; ++i) {
      MPI_Fetch_and_op(values.data(), &old[2], MPI_INT64_T, 0, 16, shift_in, window);
    }
  });
  EXPECT_EQ(window.contents(), (Words{1, 2, my_rank() == 0 ? (1L << 5 * rank_count()) - 1 : 0}));
  EXPECT_EQ(old[0] | old[1], 0);
  EXPECT_GE(old[2], 15);
  MPI_Op_free(&shift_in);
}

TEST(Leniency, ReplacingAndReadingTakeAnyDatatypes) {
  const TestWindow window{Memory::allocated, 16};
  const std::array lengths{1, 1};
  const std::array<MPI_Aint, 2> places{4, 0};
  const std::array<MPI_Datatype, 2> members{MPI_INT, MPI_FLOAT};
  const Type mixed =
      make_type(MPI_Type_create_struct, 2, lengths.data(), places.data(), members.data());
  const std::array values{1, 2};
  std::array seen{0, 0};
  window.locked([&] {
    MPI_Accumulate(values.data(), 2, MPI_INT, next_rank(), 0, 1, mixed, MPI_REPLACE, window);
    MPI_Accumulate(values.data(), 8, MPI_BYTE, next_rank(), 8, 2, MPI_INT, MPI_REPLACE, window);
    MPI_Get_accumulate(nullptr, 0, MPI_INT, seen.data(), 8, MPI_BYTE, next_rank(), 0, 1, mixed,
                       MPI_NO_OP, window);
  });
  EXPECT_EQ(window.contents<int>(), (std::vector{2, 1, 1, 2}));
  EXPECT_EQ(seen, values);
}

TEST(Leniency, ACountOfZeroOnEitherSideMovesNothing) {
  const TestWindow window{Memory::allocated, 8};
  Word one = 1;
  window.locked([&] {
    MPI_Put(&one, 1, MPI_INT64_T, next_rank(), 0, 0, MPI_INT64_T, window);
    MPI_Get(&one, 0, MPI_INT64_T, next_rank(), 0, 1, MPI_INT64_T, window);
    MPI_Accumulate(&one, 1, MPI_INT64_T, next_rank(), 0, 0, MPI_INT64_T, MPI_SUM, window);
    MPI_Get_accumulate(&one, 1, MPI_INT64_T, nullptr, 0, MPI_INT64_T, next_rank(), 0, 1,
                       MPI_INT64_T, MPI_SUM, window); // which still adds
  });
  EXPECT_EQ(one, 1);
  EXPECT_EQ(window.contents(), Words{1});
}

} // namespace
} // namespace farside::test
