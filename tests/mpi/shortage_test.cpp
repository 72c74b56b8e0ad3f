// Whichever allocation fails on one rank inside a collective call, all ranks end alike.

#include "mpi/support.hpp"
#include "support/replaced_new.hpp"

namespace farside::test {
namespace {

/// How many of this thread's allocations succeed before one fails. Negative if none will.
thread_local long allocations_left = -1;

} // namespace

bool grants_allocation(const void* /*caller*/) noexcept { return allocations_left-- != 0; }

namespace {

struct Outcome {
  bool succeeded;
  /// False once the call has fewer allocations.
  bool was_short;
};

/// Runs the collective `call` with the last rank's `nth` allocation failing.
template <class Call> Outcome with_shortage(long nth, Call call) {
  const bool victim = my_rank() == rank_count() - 1;
  allocations_left = victim ? nth : -1;
  int code = call();
  const bool was_short = std::exchange(allocations_left, -1) < 0 && victim;
  MPI_Error_class(code, &code);
  EXPECT_EQ(mpi_sum(code), code * rank_count()) << "allocation " << nth;
  EXPECT_TRUE(code == MPI_SUCCESS || code == MPI_ERR_NO_MEM) << code << ", allocation " << nth;
  return {code == MPI_SUCCESS, mpi_sum(was_short ? 1 : 0) != 0};
}

MPI_Comm returning_errors() {
  MPI_Comm communicator = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &communicator);
  MPI_Comm_set_errhandler(communicator, MPI_ERRORS_RETURN);
  return communicator;
}

void expect_to_work(MPI_Win window, const Word* mine) {
  const Word value = my_rank() + 1;
  MPI_Win_fence(0, window);
  MPI_Put(&value, 1, MPI_INT64_T, next_rank(), 0, 1, MPI_INT64_T, window);
  MPI_Win_fence(0, window);
  EXPECT_EQ(*mine, previous_rank() + 1);
}

/// `make` gives the window and its word. A new communicator each time has it make a team, too.
template <class Make> void fail_each_allocation(bool new_communicators, Make make) {
  MPI_Comm communicator = returning_errors();
  int failures = 0;
  for (long nth = 0;; ++nth) {
    MPI_Win window = MPI_WIN_NULL;
    Word* word = nullptr;
    const Outcome outcome = with_shortage(nth, [&] { return make(communicator, word, window); });
    if (outcome.succeeded) {
      expect_to_work(window, word);
      MPI_Win_free(&window);
    }
    failures += outcome.succeeded ? 0 : 1;
    if (!outcome.was_short) {
      EXPECT_TRUE(outcome.succeeded);
      break;
    }
    if (new_communicators) {
      MPI_Comm_free(&communicator);
      communicator = returning_errors();
    }
  }
  EXPECT_GT(failures, 0);
  MPI_Comm_free(&communicator);
}

int allocate(MPI_Comm communicator, Word*& word, MPI_Win& window) {
  return MPI_Win_allocate(8, 8, MPI_INFO_NULL, communicator, &word, &window);
}

// First, so that it also meets the start of the session.
TEST(Shortage, InTheFirstWindow) { fail_each_allocation(false, allocate); }

TEST(Shortage, InTheFirstWindowOfACommunicator) { fail_each_allocation(true, allocate); }

TEST(Shortage, InAWindowWithHints) {
  const Info info = info_of({{"accumulate_ordering", "rar, raw, war, waw, rar"}});
  Word memory = 0;
  fail_each_allocation(false, [&](MPI_Comm communicator, Word*& word, MPI_Win& window) {
    word = &memory;
    return MPI_Win_create(word, 8, 8, info, communicator, &window);
  });
}

TEST(Shortage, InAFenceOrAFree) {
  for (const bool frees : {false, true}) {
    for (long nth = 0, more = 1; more != 0; ++nth) {
      MPI_Win window = MPI_WIN_NULL;
      Word* word = nullptr;
      allocate(MPI_COMM_WORLD, word, window);
      MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
      MPI_Win_fence(0, window);
      MPI_Put(&nth, 1, MPI_LONG, next_rank(), 0, 1, MPI_LONG, window);
      const Outcome outcome = with_shortage(
          nth, [&] { return frees ? MPI_Win_free(&window) : MPI_Win_fence(0, window); });
      if (!frees) {
        EXPECT_TRUE(!outcome.succeeded || *word == nth);
        MPI_Win_free(&window);
      }
      more = outcome.was_short ? 1 : 0;
    }
  }
}

} // namespace
} // namespace farside::test
