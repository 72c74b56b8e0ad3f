// Each error has its class and its sentence, and leaves the window usable.

#include "mpi/support.hpp"

#include <limits>
#include <stdexcept>

namespace farside::test {
namespace {

class Errors : public testing::Test {
protected:
  Errors() { MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN); }

  int put(MPI_Aint displacement, int count = 1, int rank = next_rank()) {
    return MPI_Put(words.data(), count, MPI_INT64_T, rank, displacement, count, MPI_INT64_T,
                   window);
  }

  TestWindow window{Memory::allocated, 16};
  Words words{1, 2, 3};
};

/// For what Open MPI refuses itself, in silence, before the component hears of it.
std::string unless_osc(const char* phrase) { return by_osc() ? "" : phrase; }

TEST_F(Errors, AccessesOutOfRangeMoveNothing) {
  const Type backwards = make_type(MPI_Type_vector, 2, 1, -1, MPI_INT64_T);
  const MPI_Aint before = -8;
  const Type early = make_type(MPI_Type_create_hindexed_block, 1, 1, &before, MPI_INT64_T);
  const auto put_as = [&](int count, MPI_Datatype type) {
    return MPI_Put(words.data(), count, MPI_INT64_T, next_rank(), 0, 1, type, window);
  };
  window.locked([&] {
    EXPECT_TRUE(fails(
        MPI_ERR_RMA_RANGE, [&] { return put(9); }, "farside warning: MPI_Put: "));
    EXPECT_TRUE(fails(
        MPI_ERR_RMA_RANGE, [&] { return put(0, 3); }, "16"));
    EXPECT_TRUE(fails(MPI_ERR_RMA_RANGE, [&] { return put(std::numeric_limits<Word>::max()); }));
    EXPECT_TRUE(fails(MPI_ERR_RMA_RANGE, [&] { return put_as(2, backwards); }));
    EXPECT_TRUE(fails(MPI_ERR_RMA_RANGE, [&] { return put_as(1, early); }));
    EXPECT_TRUE(fails(
        MPI_ERR_DISP, [&] { return put(-8); }, unless_osc("negative")));
    EXPECT_TRUE(fails(MPI_ERR_RMA_RANGE, [&] {
      return MPI_Fetch_and_op(words.data(), &words[1], MPI_INT64_T, 0, 16, MPI_SUM, window);
    }));
  });
  EXPECT_EQ(window.contents(), (Words{0, 0}));
}

TEST(Error, ADisplacementThatOverflowsWhenScaledIsOutOfRange) {
  Word* base = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(8, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  MPI_Win_lock_all(0, window);
  const MPI_Aint wraps_to_zero = MPI_Aint{1} << 61;
  EXPECT_TRUE(fails(
      MPI_ERR_RMA_RANGE,
      [&] { return MPI_Get(base, 1, MPI_INT64_T, 0, wraps_to_zero, 1, MPI_INT64_T, window); },
      "overflows"));
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

TEST_F(Errors, BadArguments) {
  const std::array<int, 2> lengths{1, 1};
  const std::array<MPI_Aint, 2> places{0, 4};
  const std::array<MPI_Datatype, 2> members{MPI_INT, MPI_FLOAT};
  const Type mixed =
      make_type(MPI_Type_create_struct, 2, lengths.data(), places.data(), members.data());
  const auto accumulate = [&](MPI_Datatype from, MPI_Datatype to, MPI_Op op) {
    return [=, this] { return MPI_Accumulate(words.data(), 1, from, 0, 0, 1, to, op, window); };
  };
  window.locked([&] {
    EXPECT_TRUE(fails(
        MPI_ERR_RANK, [&] { return put(0, 1, rank_count()); }, unless_osc("no rank")));
    EXPECT_TRUE(fails(
        MPI_ERR_COUNT, [&] { return put(0, -1); }, unless_osc("negative")));
    EXPECT_TRUE(fails(
        MPI_ERR_TRUNCATE,
        [&] { return MPI_Put(words.data(), 2, MPI_INT, 0, 0, 1, MPI_INT, window); }, "room for 4"));
    EXPECT_TRUE(fails(
        MPI_ERR_BUFFER, [&] { return MPI_Get(nullptr, 1, MPI_INT, 0, 0, 1, MPI_INT, window); },
        "null"));
    EXPECT_TRUE(fails(
        MPI_ERR_TYPE,
        [&] {
          return MPI_Compare_and_swap(&words[0], &words[0], &words[1], MPI_LONG_DOUBLE, 0, 0,
                                      window);
        },
        "8 consecutive bytes"));
    EXPECT_TRUE(fails(MPI_ERR_TYPE, accumulate(MPI_DATATYPE_NULL, MPI_INT, MPI_SUM)));
    EXPECT_TRUE(fails(MPI_ERR_OP, accumulate(MPI_INT, MPI_INT, MPI_NO_OP)));
    EXPECT_TRUE(fails(MPI_ERR_OP, accumulate(MPI_DOUBLE, MPI_DOUBLE, MPI_BAND)));
    const int mismatch = by_osc() ? MPI_ERR_ARG : MPI_ERR_TYPE;
    EXPECT_TRUE(fails(mismatch, accumulate(MPI_INT, MPI_FLOAT, MPI_SUM), unless_osc("float32")));
    EXPECT_TRUE(fails(mismatch, accumulate(mixed, mixed, MPI_SUM), unless_osc("mixes")));
  });
  EXPECT_TRUE(fails(MPI_ERR_LOCKTYPE, [&] { return MPI_Win_lock(77, 0, 0, window); }));
  EXPECT_TRUE(fails(MPI_ERR_ASSERT, [&] { return MPI_Win_lock_all(MPI_MODE_NOPUT, window); }));
  EXPECT_TRUE(fails(
      MPI_ERR_RMA_FLAVOR, [&] { return MPI_Win_attach(window, words.data(), 8); }, "dynamic"));
}

TEST_F(Errors, CallsOutsideTheirEpoch) {
  const auto refused = [](const std::function<int()>& call, const char* phrase) {
    return fails(MPI_ERR_RMA_SYNC, call, phrase);
  };
  const auto put_to_next = [&] { return put(0); };
  const auto lock_next = [&] { return MPI_Win_lock(MPI_LOCK_SHARED, next_rank(), 0, window); };
  EXPECT_TRUE(refused(put_to_next, "no access epoch"));
  EXPECT_TRUE(refused([&] { return MPI_Win_flush(0, window); }, "not locked"));
  EXPECT_TRUE(refused([&] { return MPI_Win_flush_all(window); }, "no rank is locked"));
  EXPECT_TRUE(refused([&] { return MPI_Win_unlock(0, window); }, "not locked"));
  EXPECT_TRUE(refused([&] { return MPI_Win_unlock_all(window); }, "not locked"));
  EXPECT_TRUE(refused([&] { return MPI_Win_complete(window); }, "MPI_Win_start"));
  EXPECT_TRUE(refused([&] { return MPI_Win_wait(window); }, "MPI_Win_post"));

  ASSERT_EQ(lock_next(), MPI_SUCCESS);
  EXPECT_TRUE(refused(lock_next, "already locked"));
  EXPECT_TRUE(refused([&] { return put(0, 1, my_rank()); }, "no access epoch"));
  EXPECT_TRUE(refused([&] { return MPI_Win_fence(0, window); }, "MPI_Win_unlock"));
  EXPECT_EQ(MPI_Win_unlock(next_rank(), window), MPI_SUCCESS);

  MPI_Win_fence(0, window);
  EXPECT_EQ(put(0), MPI_SUCCESS);
  EXPECT_TRUE(refused(lock_next, "another fence"));
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  EXPECT_TRUE(refused(put_to_next, "no access epoch"));
  EXPECT_EQ(window.contents(), (Words{1, 0}));

  const Group self = group_of({my_rank()});
  MPI_Win_post(self, 0, window);
  MPI_Win_start(self, 0, window);
  EXPECT_TRUE(refused(put_to_next, "no access epoch"));
  EXPECT_TRUE(refused(lock_next, "MPI_Win_complete"));
  EXPECT_EQ(MPI_Win_complete(window), MPI_SUCCESS);
  EXPECT_EQ(MPI_Win_wait(window), MPI_SUCCESS);
}

TEST(Error, DynamicWindowsKnowTheirRegions) {
  const TestWindow window{Memory::dynamic, 16};
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  Word word = 0;
  EXPECT_TRUE(
      fails(MPI_ERR_RMA_ATTACH, [&] { return MPI_Win_attach(window, &window.local()[1], 8); }));
  EXPECT_TRUE(fails(MPI_ERR_RMA_ATTACH, [&] { return MPI_Win_detach(window, &word); }));
  MPI_Win_lock(MPI_LOCK_SHARED, next_rank(), 0, window);
  EXPECT_TRUE(fails(MPI_ERR_RMA_RANGE, [&] {
    const int code = MPI_Put(&word, 1, MPI_INT64_T, next_rank(), window.at(next_rank(), 12), 1,
                             MPI_INT64_T, window);
    return code != MPI_SUCCESS ? code : MPI_Win_flush(next_rank(), window);
  }));
  EXPECT_EQ(MPI_Win_unlock(next_rank(), window), MPI_SUCCESS);
}

std::vector<int> handled;
template <class Handle> void note(Handle* /*object*/, int* code, ...) { handled.push_back(*code); }

void handle_errors(MPI_Win window, MPI_Win_errhandler_function* function) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Win_create_errhandler(function, &handler);
  MPI_Win_set_errhandler(window, handler);
  MPI_Errhandler_free(&handler);
  handled.clear();
}

std::string string_of(int code) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  return text.data();
}

TEST_F(Errors, TheWindowsHandlerIsCalledOnce) {
  handle_errors(window, note<MPI_Win>);
  EXPECT_TRUE(fails(MPI_ERR_RMA_SYNC, [&] { return put(0); }));
  EXPECT_EQ(handled, std::vector<int>{MPI_ERR_RMA_SYNC});
  EXPECT_EQ(string_of(MPI_ERR_RMA_SYNC).find("no access epoch") != std::string::npos, !by_osc());
}

void throw_string(MPI_Win* /*window*/, int* code, ...) {
  throw std::runtime_error{string_of(*code)};
}

TEST_F(Errors, AHandlerMayThrowAndOnlyItGetsTheCauseOfACommonClass) {
  handle_errors(window, throw_string);
  EXPECT_THROW(put(0), std::runtime_error);
  EXPECT_THROW(MPI_Win_flush(0, window), std::runtime_error);
  try {
    MPI_Win_lock(MPI_LOCK_SHARED, 77, 0, window);
    ADD_FAILURE() << "the handler was not called";
  } catch (const std::runtime_error& error) {
    EXPECT_EQ(std::string{error.what()}.find("no rank 77") != std::string::npos, !by_osc());
  }
  // By now the code might as well be that of a send.
  EXPECT_EQ(string_of(MPI_ERR_RANK).find("MPI_Win_lock"), std::string::npos);
}

#if defined(HAS_INTERNALS)
TEST(Error, ARequestsGoesToItsWindowsHandler) {
  const TestWindow window{Memory::dynamic, 8};
  handle_errors(window, note<MPI_Win>);
  Word word = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Win_lock(MPI_LOCK_SHARED, next_rank(), 0, window);
  ASSERT_EQ(MPI_Rget(&word, 1, MPI_INT64_T, next_rank(), window.at(next_rank(), 1 << 20), 1,
                     MPI_INT64_T, window, &request),
            MPI_SUCCESS);
  EXPECT_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_RMA_RANGE);
  EXPECT_EQ(handled, std::vector<int>{MPI_ERR_RMA_RANGE});
  MPI_Win_unlock(next_rank(), window);
}
#endif

TEST(Error, AFailedAllocationFailsOnEveryRankAndTheNextOneWorks) {
  MPI_Comm communicator = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &communicator);
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(note<MPI_Comm>, &handler);
  MPI_Comm_set_errhandler(communicator, handler);
  MPI_Errhandler_free(&handler);
  Word* base = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  const auto allocate = [&](MPI_Aint size_on_rank_1) {
    return [&, size = my_rank() == 1 ? size_on_rank_1 : 8] {
      return MPI_Win_allocate(size, 8, MPI_INFO_NULL, communicator, &base, &window);
    };
  };
  handled.clear();
  EXPECT_TRUE(fails(MPI_ERR_NO_MEM, allocate(MPI_Aint{1} << 50), "MPI_Win_allocate: "));
  EXPECT_TRUE(fails(MPI_ERR_NO_MEM, allocate(MPI_Aint{1} << 51)));
  EXPECT_EQ(handled, (std::vector<int>{MPI_ERR_NO_MEM, MPI_ERR_NO_MEM}));
  EXPECT_EQ(window, MPI_WIN_NULL);
  if (!by_osc()) { // where Open MPI would stop rank 1 alone
    EXPECT_TRUE(fails(MPI_ERR_SIZE, allocate(-1), "rank 1"));
  }
  EXPECT_EQ(allocate(8)(), MPI_SUCCESS);
  MPI_Win_free(&window);
  MPI_Comm_free(&communicator);
}

} // namespace
} // namespace farside::test
