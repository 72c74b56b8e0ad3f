// Targets that take no part.

#include "support/fixture.hpp"

#include <atomic>
#include <ctime>
#include <thread>

namespace farside::test {
namespace {

std::chrono::nanoseconds cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

FARSIDE_SUITE_ON_EVERY_MEMORY(PassiveTargets);

TEST_P(PassiveTargets, AreServedWhileTheyComputeOrSitInMpi) {
  constexpr std::size_t count = 20'000;
  const Exposed window{GetParam(), count + 1};
  const Words source = pattern(0, count);
  if (my_rank() == 0) {
    for (const int rank : all_ranks()) {
      for (Word round = 0; round < 10; ++round) {
        const Lock lock = window.lock(rank, {.deferred = round % 2 == 0});
        window.put(round, window.at(rank));
      }
      window.put(source, window.at(rank));
      window.flush();
      window.swap(1, window.at(rank, count));
    }
  } else if (my_rank() % 2 == 1) {
    spin_until_equal(window.mine()[count], 1);
  }
  mpi_barrier();
  window.sync();
  EXPECT_EQ(copy_of(window.mine().first(count)), source);
}

TEST(ProgressThread, UsesUnderOnePercentOfACoreWhenIdle) {
  const Exposed window{Memory::user, 1};
  EXPECT_TRUE(runtime().has_progress_thread());
  window.fetch(sum, 1, {next_rank(), 0});
  window.fence();
  mpi_barrier();
  std::this_thread::sleep_for(100ms); // it may poll a little before it sleeps
  const auto before = cpu_time();
  std::this_thread::sleep_for(500ms);
  EXPECT_LT((cpu_time() - before) / 1us, 5000);
  mpi_barrier(); // or the first rank to free the window gives the others' threads work
}

TEST(IdleHook, RunsInASlowWaitOnTheThreadThatWaits) {
  struct Record {
    std::thread::id waiter = std::this_thread::get_id();
    Exposed<> window{Memory::allocated, 1};
    std::atomic<int> calls = 0;
  } record;
  runtime().set_idle_hook(
      [](void* argument) {
        Record& seen = *static_cast<Record*>(argument);
        EXPECT_EQ(std::this_thread::get_id(), seen.waiter);
        if (++seen.calls == 1) {
          seen.window.signal(next_rank(), {}); // so only the hooks can end the waits
        }
      },
      &record);
  record.window.wait_signal({});
  runtime().set_idle_hook(nullptr, nullptr);
  if (record.calls == 0) {
    record.window.signal(next_rank(), {});
  }
  EXPECT_GT(mpi_sum(record.calls), 0);
}

} // namespace
} // namespace farside::test
