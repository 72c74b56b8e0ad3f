// Flavours, attributes, groups and info keys.

#include "mpi/support.hpp"

#include <numeric>

namespace farside::test {
namespace {

template <class T> T* attribute(MPI_Win window, int key) {
  T* value = nullptr;
  int found = 0;
  MPI_Win_get_attr(window, key, &value, &found);
  EXPECT_EQ(found, 1);
  return value;
}

struct Segment {
  Word* base = nullptr;
  MPI_Aint size = -1;
  int unit = -1;
};

Segment query(MPI_Win window, int rank) {
  Segment segment;
  MPI_Win_shared_query(window, rank, &segment.size, &segment.unit, &segment.base);
  return segment;
}

class Windows : public testing::TestWithParam<Memory> {};
INSTANTIATE_TEST_SUITE_P(, Windows, testing::ValuesIn(all_memories), name_of);

TEST_P(Windows, HaveThePredefinedAttributes) {
  const TestWindow window{GetParam(), 40};
  const bool dynamic = GetParam() == Memory::dynamic;
  EXPECT_EQ(attribute<Word>(window, MPI_WIN_BASE), dynamic ? nullptr : window.local().data());
  EXPECT_EQ(*attribute<MPI_Aint>(window, MPI_WIN_SIZE), dynamic ? 0 : 40);
  EXPECT_EQ(*attribute<int>(window, MPI_WIN_DISP_UNIT), 1);
  EXPECT_EQ(*attribute<int>(window, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
  EXPECT_EQ(*attribute<int>(window, MPI_WIN_CREATE_FLAVOR), dynamic ? MPI_WIN_FLAVOR_DYNAMIC
                                                            : GetParam() == Memory::allocated
                                                                ? MPI_WIN_FLAVOR_ALLOCATE
                                                                : MPI_WIN_FLAVOR_CREATE);
}

TEST_P(Windows, AnswerSharedQueryWithWhatIsMappedHere) {
  const TestWindow window{GetParam(), 8};
  window.local()[0] = my_rank();
  const bool one_node = std::string{std::getenv("TEST_NODES")} == "1";
  const bool mappable = GetParam() == Memory::allocated || GetParam() == Memory::alloc_mem;
  window.locked([&] {
    const Segment segment = query(window, next_rank());
    if (one_node || segment.size != 0) {
      EXPECT_EQ(segment.size, mappable ? 8 : 0);
    }
    if (segment.size != 0) {
      EXPECT_EQ(*segment.base, next_rank());
    }
  });
}

TEST_P(Windows, ReportTheirInfoKeys) {
  const TestWindow window{GetParam(), 8,
                          info_of({{"accumulate_ordering", "rar,waw"},
                                   {"same_size", "true"},
                                   {"no_locks", "perhaps"},
                                   {"nobody_knows", "this"}})};
  EXPECT_EQ(hint(window, "accumulate_ordering"), "rar,waw");
  EXPECT_EQ(hint(window, "accumulate_ops"), "same_op_no_op");
  EXPECT_EQ(hint(window, "same_size"), "true");
  EXPECT_EQ(hint(window, "no_locks"), "false");
  EXPECT_EQ(hint(window, "farside_deferred_locks"), "false");
  EXPECT_EQ(hint(window, "nobody_knows"), "absent");
  EXPECT_EQ(hint(window, "mpi_memory_alloc_kinds"), "mpi,system");
  EXPECT_EQ(hint(window, "mpi_assert_memory_alloc_kinds"), "absent");
  MPI_Win_set_info(window, info_of({{"accumulate_ops", "same_op"}, {"no_locks", "true"}}));
  EXPECT_EQ(hint(window, "accumulate_ops"), "same_op");
  EXPECT_EQ(hint(window, "accumulate_ordering"), "rar,waw");
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  EXPECT_TRUE(fails(
      MPI_ERR_RMA_SYNC, [&] { return MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window); }, "no_locks"));
}

TEST(Window, IsAlignedAsAsked) {
  const Info info = info_of({{"mpi_minimum_memory_alignment", "8192"}});
  const TestWindow window{Memory::allocated, 24, info};
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(window.local().data()) % 8192, 0);
}

TEST(AllocMem, ALargeBufferThatIsFreedAndAskedForAgainIsNotReservedAnew) {
  constexpr MPI_Aint bytes = 6 << 20;
  Word* first = nullptr;
  Word* second = nullptr;
  MPI_Alloc_mem(bytes, MPI_INFO_NULL, &first);
  first[100] = 7;
  MPI_Free_mem(first);
  MPI_Alloc_mem(bytes, MPI_INFO_NULL, &first);
  MPI_Alloc_mem(bytes, MPI_INFO_NULL, &second);
  EXPECT_NE(first, second);
  if (!by_osc()) { // where the memory is the host's
    EXPECT_EQ(first[100], 7) << "its pages were given back";
  }
  MPI_Free_mem(first);
  MPI_Free_mem(second);
}

TEST(Window, SharedSegmentsFollowOneAnother) {
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(node, &rank);
  MPI_Comm_size(node, &size);
  Word* base = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate_shared(rank == 0 ? 0 : 8, rank + 1, MPI_INFO_NULL, node, &base, &window);
  MPI_Win_fence(0, window);
  if (rank != 0) {
    *base = rank;
  }
  MPI_Win_fence(0, window);
  const Segment first = query(window, MPI_PROC_NULL);
  EXPECT_EQ(first.size, 8);
  EXPECT_EQ(first.unit, 2);
  EXPECT_EQ(query(window, 0).size, 0);
  EXPECT_EQ(query(window, 0).base, first.base);
  for (int owner = 1; owner < size; ++owner) {
    EXPECT_EQ(query(window, owner).base, first.base + owner - 1);
    EXPECT_EQ(first.base[owner - 1], owner);
  }
  MPI_Win_free(&window);
  MPI_Comm_free(&node);
}

TEST(Window, OutlivesItsCommunicatorAndKeepsItsOrder) {
  MPI_Comm reversed = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -my_rank(), &reversed);
  Word word = 0;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(&word, 8, 8, MPI_INFO_NULL, reversed, &window);
  MPI_Comm_free(&reversed);

  MPI_Group group = MPI_GROUP_NULL;
  MPI_Win_get_group(window, &group);
  int rank = 0;
  MPI_Group_rank(Group{group}, &rank);
  EXPECT_EQ(rank, rank_count() - 1 - my_rank());

  const Word mine = my_rank() + 10;
  MPI_Win_post(group_of({previous_rank()}), 0, window);
  MPI_Win_start(group_of({next_rank()}), 0, window);
  MPI_Put(&mine, 1, MPI_INT64_T, rank_count() - 1 - next_rank(), 0, 1, MPI_INT64_T, window);
  MPI_Win_complete(window);
  MPI_Win_wait(window);
  EXPECT_EQ(word, previous_rank() + 10);
  MPI_Win_free(&window);
}

TEST(Window, KeepsNamesAttributesAndFortranHandles) {
  int deletions = 0;
  int key = MPI_KEYVAL_INVALID;
  const auto count = [](MPI_Win /*window*/, int /*key*/, void* value, void* /*extra*/) -> int {
    ++*static_cast<int*>(value);
    return MPI_SUCCESS;
  };
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count, &key, nullptr);
  {
    const TestWindow window{Memory::allocated, 8};
    MPI_Win_set_attr(window, key, &deletions);
    EXPECT_EQ(attribute<int>(window, key), &deletions);
    MPI_Win_set_name(window, "halo");
    std::array<char, MPI_MAX_OBJECT_NAME> name{};
    int length = 0;
    MPI_Win_get_name(window, name.data(), &length);
    EXPECT_STREQ(name.data(), "halo");
    EXPECT_EQ(by_way_of_fortran(window), static_cast<MPI_Win>(window));
  }
  EXPECT_EQ(deletions, 1);
  MPI_Win_free_keyval(&key);
}

TEST(Window, AnswersItsDeleteCallbacks) {
  const auto ask = [](MPI_Win dying, int /*key*/, void* members, void* /*extra*/) {
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Win_get_group(dying, &group);
    EXPECT_EQ(*attribute<MPI_Aint>(dying, MPI_WIN_SIZE), 8);
    return MPI_Group_size(Group{group}, static_cast<int*>(members));
  };
  int key = MPI_KEYVAL_INVALID;
  int members = 0;
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, ask, &key, nullptr);
  MPI_Win_set_attr(TestWindow{Memory::allocated, 8}, key, &members);
  EXPECT_EQ(members, rank_count());
  MPI_Win_free_keyval(&key);
}

#if !defined(OPEN_MPI) || defined(HAS_INTERNALS)
// Rank 0 begins the duplication before the windows, and the others only after them.
TEST(Window, IsMadeWhileAnotherCommunicatorIsBeingDuplicated) {
  MPI_Comm other = MPI_COMM_NULL;
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &other);
  if (my_rank() == 0) {
    MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  }
  for (int i = 0; i < 3; ++i) {
    Word* base = nullptr;
    MPI_Win window = MPI_WIN_NULL;
    EXPECT_EQ(MPI_Win_allocate(8, 8, MPI_INFO_NULL, other, &base, &window), MPI_SUCCESS);
    MPI_Win_free(&window);
  }
  if (my_rank() != 0) {
    MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_free(&copy);
  MPI_Comm_free(&other);
}
#endif

// More than the table of handles has slots.
TEST(Window, ManyOnOneRankStayApart) {
  constexpr std::size_t count = 1200;
  Words words(count);
  std::vector<MPI_Win> windows(count);
  for (std::size_t i = 0; i < count; ++i) {
    MPI_Win_create(&words[i], 8, 8, MPI_INFO_NULL, MPI_COMM_SELF, &windows[i]);
  }
  const Words values = pattern(0, count);
  for (std::size_t i = 0; i < count; ++i) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, windows[i]);
    MPI_Put(&values[i], 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, windows[i]);
    MPI_Win_flush(0, windows[i]);
    MPI_Win_unlock(0, windows[i]);
    MPI_Win_free(&windows[i]);
  }
  EXPECT_EQ(words, values);
}

TEST(Window, DynamicAccessesSpanAdjacentRegions) {
  constexpr int count = 100;
  Words words(count);
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  for (Word& word : words) {
    MPI_Win_attach(window, &word, 8);
  }
  MPI_Aint mine = 0;
  MPI_Aint theirs = 0;
  MPI_Get_address(words.data(), &mine);
  MPI_Sendrecv(&mine, 1, MPI_AINT, previous_rank(), 0, &theirs, 1, MPI_AINT, next_rank(), 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  const Words values = pattern(my_rank(), count);
  MPI_Win_fence(0, window);
  MPI_Put(values.data(), count, MPI_INT64_T, next_rank(), theirs, count, MPI_INT64_T, window);
  MPI_Win_fence(0, window);
  EXPECT_EQ(words, pattern(previous_rank(), count));
  for (const Word& word : words) {
    MPI_Win_detach(window, &word);
  }
  MPI_Win_free(&window);
}

TEST(SharedWindow, GivesAnEmptySegmentAPlaceOnlyAmongConsecutiveOnes) {
  for (const bool apart : {false, true}) {
    const Info info = info_of({{"alloc_shared_noncontig", apart ? "true" : "false"}});
    void* base = nullptr;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_allocate_shared(0, 1, info, MPI_COMM_SELF, &base, &window);
    MPI_Aint size = -1;
    int unit = 0;
    MPI_Win_shared_query(window, 0, &size, &unit, &base);
    EXPECT_EQ(size, 0);
    EXPECT_EQ(base == nullptr, apart);
    MPI_Win_free(&window);
  }
}

} // namespace
} // namespace farside::test
