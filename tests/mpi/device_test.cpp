// A GPU-aware program, with device_driver.c for a GPU.

#include "mpi/device_driver.h"
#include "mpi/support.hpp"

namespace farside::test {
namespace {

constexpr const char* asserted = "mpi_assert_memory_alloc_kinds";

bool is_farsides(MPI_Win window) { return hint(window, "farside_deferred_locks") != "absent"; }

/// Every kind of call, on ranks 0 and 1, whose windows begin with `mine`.
void expect_to_work(MPI_Win window, const Word* mine) {
  const Word one = 1;
  const Word five = 5;
  Word seen = -1;
  MPI_Win_set_name(window, "left to the host");
  MPI_Win_fence(0, window);
  if (my_rank() == 1) {
    MPI_Put(&one, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, window);
  }
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  if (my_rank() == 1) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Accumulate(&one, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, MPI_SUM, window);
    MPI_Fetch_and_op(&one, &seen, MPI_INT64_T, 0, 0, MPI_SUM, window);
    MPI_Win_flush(0, window);
    EXPECT_EQ(seen, 2);
    MPI_Win_unlock(0, window);

    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Win_lock_all(0, window);
    MPI_Rget(&seen, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_EQ(seen, 3);
    MPI_Get_accumulate(&five, 1, MPI_INT64_T, &seen, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, MPI_SUM,
                       window);
    MPI_Win_flush_all(window);
    MPI_Win_sync(window);
    MPI_Win_unlock_all(window);
  }
  MPI_Win_fence(0, window);
  if (my_rank() == 0) {
    EXPECT_EQ(*mine, 8);
  }
}

// First, since the notice comes only once.
TEST(DeviceWindow, OnOneRankIsLeftToTheHostWithOneNotice) {
  testing::internal::CaptureStderr();
  for (void* const special : {device_memory(), managed_memory()}) {
    alignas(64) Word word = 0; // MPICH 4.0's own windows go wrong on a base that is less aligned
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create(my_rank() == 1 ? special : &word, 8, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    EXPECT_FALSE(is_farsides(window));
    const TestWindow ours{Memory::allocated, 8};
    EXPECT_TRUE(is_farsides(ours));
    expect_to_work(window, &word);
    MPI_Win_free(&window);
  }
  const std::string printed = testing::internal::GetCapturedStderr();
  const std::size_t notice = printed.find("the host MPI gets this window");
  EXPECT_EQ(notice != std::string::npos, my_rank() == 0) << printed;
  EXPECT_EQ(notice, printed.rfind("the host MPI gets this window")) << printed;
}

TEST(DeviceWindow, ThatOneRankDeclaresIsLeftToTheHost) {
  for (const char* key : {asserted, "mpi_memory_alloc_kinds"}) {
    const Info info = info_of({{key, my_rank() == 1 ? "system,mpi,rocm:device" : "system,mpi"}});
    const TestWindow window{Memory::allocated, 64, info};
    EXPECT_FALSE(is_farsides(window));
    expect_to_work(window, window.local().data());
    EXPECT_FALSE(is_farsides(TestWindow{Memory::dynamic, 8, info}));
  }
}

TEST(DeviceWindow, DoesNotHideAnotherRanksError) {
  MPI_Comm communicator = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &communicator);
  MPI_Comm_set_errhandler(communicator, MPI_ERRORS_RETURN);
  Word word = 0;
  MPI_Win window = MPI_WIN_NULL;
  const bool is_first = my_rank() == 0;
  int error_class = MPI_SUCCESS;
  MPI_Error_class(MPI_Win_create(is_first ? device_memory() : &word, is_first ? 8 : -1, 8,
                                 MPI_INFO_NULL, communicator, &window),
                  &error_class);
  EXPECT_EQ(error_class, MPI_ERR_SIZE);
  MPI_Comm_free(&communicator);
}

TEST(DeviceWindowByOsc, IsANamedErrorOnEveryRank) {
  MPI_Comm communicator = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &communicator);
  MPI_Comm_set_errhandler(communicator, MPI_ERRORS_RETURN);
  Word word = 0;
  MPI_Win window = MPI_WIN_NULL;
  void* const base = my_rank() == 1 ? device_memory() : &word;
  EXPECT_TRUE(fails(
      MPI_ERR_UNSUPPORTED_OPERATION,
      [&] { return MPI_Win_create(base, 8, 8, MPI_INFO_NULL, communicator, &window); },
      "only the pmpi route"));
  MPI_Comm_free(&communicator);
}

class DeviceBuffer : public testing::TestWithParam<Memory> {};
INSTANTIATE_TEST_SUITE_P(, DeviceBuffer, testing::ValuesIn(all_memories), name_of);

TEST_P(DeviceBuffer, IsANamedErrorInEveryCall) {
  const TestWindow window{GetParam(), 32};
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  void* const device = device_memory();
  MPI_Aint address = 0;
  MPI_Get_address(device, &address);
  const Type absolute = make_type(MPI_Type_create_hindexed_block, 1, 1, &address, MPI_INT64_T);
  const Type apart = make_type(MPI_Type_vector, 2, 1, 2, MPI_INT64_T);
  MPI_Datatype word = MPI_INT64_T;
  Word host = 1;
  Word old = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  const int to = next_rank();
  const MPI_Aint at = window.at(to);
  const std::vector<std::function<int()>> calls{
      [&] { return MPI_Put(device, 1, word, to, at, 1, word, window); },
      [&] { return MPI_Put(device, 1, apart, to, at, 2, word, window); },
      [&] { return MPI_Put(MPI_BOTTOM, 1, absolute, to, at, 1, word, window); },
      [&] { return MPI_Get(device, 1, word, to, at, 1, word, window); },
      [&] { return MPI_Rget(device, 1, word, to, at, 1, word, window, &request); },
      [&] { return MPI_Accumulate(device, 1, word, to, at, 1, word, MPI_SUM, window); },
      [&] { return MPI_Accumulate(device, 2, word, to, at, 1, apart, MPI_MAX, window); },
      [&] {
        return MPI_Get_accumulate(&host, 1, word, device, 1, word, to, at, 1, word, MPI_SUM,
                                  window);
      },
      [&] { return MPI_Fetch_and_op(device, &old, word, to, at, MPI_SUM, window); },
      [&] { return MPI_Fetch_and_op(&host, device, word, to, at, MPI_SUM, window); },
      [&] { return MPI_Fetch_and_op(&host, device, MPI_DOUBLE_INT, to, at, MPI_NO_OP, window); },
      [&] { return MPI_Compare_and_swap(device, &host, &old, word, to, at, window); },
      [&] { return MPI_Compare_and_swap(&host, device, &old, word, to, at, window); },
      [&] { return MPI_Compare_and_swap(&host, &host, device, word, to, at, window); }};
  window.locked([&] {
    for (std::size_t i = 0; i < calls.size(); ++i) {
      EXPECT_TRUE(fails(MPI_ERR_BUFFER, calls[i], "is in device memory")) << "call " << i;
    }
    // MPI_NO_OP does not read the origin, and the CPU can read managed memory.
    EXPECT_EQ(MPI_Fetch_and_op(device, &old, word, to, at, MPI_NO_OP, window), MPI_SUCCESS);
    *static_cast<Word*>(managed_memory()) = 7;
    put(*static_cast<Word*>(managed_memory()), to, window, 1);
  });
  EXPECT_EQ(window.contents(), (Words{0, 7, 0, 0}));
}

TEST(DeviceRegion, CannotBeAttachedToAWindowOfFarsides) {
  const TestWindow window{Memory::dynamic, 8};
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  EXPECT_TRUE(fails(
      MPI_ERR_RMA_ATTACH, [&] { return MPI_Win_attach(window, device_memory(), 8); }, asserted));
}

/// How often the driver is asked during a put.
long queries_of_put(const TestWindow& window) {
  const Word value = 3;
  long queries = 0;
  window.locked([&] {
    const long before = driver_queries();
    put(value, next_rank(), window);
    queries = driver_queries() - before;
  });
  EXPECT_EQ(window.contents(), Words{value});
  return queries;
}

// Needs FARSIDE_DEVICE_CHECKS=0.
TEST(Unchecked, BuffersAreNotLookedAt) { EXPECT_EQ(queries_of_put({Memory::allocated, 8}), 0); }

TEST(HostMemory, ThatTheProgramAssertsIsNotLookedAt) {
  for (const bool asserts : {false, true}) {
    const TestWindow window{Memory::allocated, 8,
                            info_of({{asserted, asserts ? "system,cuda:host" : "something"}})};
    EXPECT_TRUE(is_farsides(window));
    EXPECT_EQ(hint(window, asserted), asserts && !by_osc() ? "system,cuda:host" : "absent");
    EXPECT_EQ(queries_of_put(window), asserts ? 0 : 1);
  }
}

} // namespace
} // namespace farside::test
