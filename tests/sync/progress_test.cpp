// Targets that take no part.

#include "support/fixture.hpp"

#include <atomic>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

namespace farside::test {
namespace {

/// What the kernel tells of one of this process's threads.
class ThreadWatch {
public:
  explicit ThreadWatch(const std::string& name) {
    for (const auto& task : std::filesystem::directory_iterator{"/proc/self/task"}) {
      if (field(task.path() / "status", "Name:") == name) {
        status_ = task.path() / "status";
      }
    }
    EXPECT_FALSE(status_.empty()) << name;
  }

  /// Each time that it went to sleep, and so each that it woke.
  [[nodiscard]] long sleeps() const {
    return std::stol(field(status_, "voluntary_ctxt_switches:"));
  }
  [[nodiscard]] bool is_asleep() const { return field(status_, "State:") == "S"; }

private:
  static std::string field(const std::filesystem::path& status, const std::string& name) {
    std::ifstream words{status};
    std::string word;
    while (words >> word && word != name) {
    }
    words >> word;
    return word;
  }

  std::filesystem::path status_;
};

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

TEST(ProgressThread, SeldomWakesWhenIdle) {
  const Exposed window{Memory::user, 1};
  EXPECT_TRUE(runtime().has_progress_thread());
  window.fetch(sum, 1, {next_rank(), 0});
  window.fence();
  mpi_barrier();
  std::this_thread::sleep_for(400ms); // until pings have confirmed the fence's messages

  // Without a wait object the progress thread naps, for longer and longer.
  const bool naps = expected_network() == "ofi:sockets" || expected_network() == "ofi:strict";
  const ThreadWatch server{"farside-serve"};
  const ThreadWatch watchdog{"farside-watch"};
  constexpr int looks = 20;
  long server_wakes = 0;
  long watchdog_wakes = 0;
  int asleep = 0; // a thread that spins never wakes either, and nor does one that has no core
  EXPECT_TRUE(holds_in_some_round([&] {
    const auto start = std::chrono::steady_clock::now();
    const long server_before = server.sleeps();
    const long watchdog_before = watchdog.sleeps();
    asleep = 0;
    for (int look = 0; look < looks; ++look) {
      std::this_thread::sleep_for(23ms);
      asleep += server.is_asleep() && watchdog.is_asleep() ? 1 : 0;
    }
    server_wakes = server.sleeps() - server_before;
    watchdog_wakes = watchdog.sleeps() - watchdog_before;
    const auto time = std::chrono::steady_clock::now() - start;
    return server_wakes <= 10 + time / (naps ? 1ms : 50ms) && watchdog_wakes <= 10 + time / 50ms &&
           asleep > looks / 4;
  })) << "the server woke "
      << server_wakes << " times and the watchdog " << watchdog_wakes << ", and both slept at "
      << asleep << " looks of " << looks;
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
