// Shutting down in every state, and explaining a stall.

#include "support/checks.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <stdexcept>
#include <thread>

namespace farside::test {
namespace {

/// Each test ends with its runtime gone, and with nothing left of it.
class Teardown : public testing::Test {
protected:
  static void SetUpTestSuite() { const Runtime loads_the_back_end{MPI_COMM_WORLD}; }

  /// What shutdown printed on this rank.
  std::string shut_down() {
    const CapturedStderr captured;
    EXPECT_FALSE(error_of([&] { runtime.shutdown(); }));
    return captured.text();
  }
  void TearDown() override { EXPECT_EQ(Resources::now(), before); }

  const Resources before = Resources::now();
  Words memory = Words(100'000);
  Runtime runtime{MPI_COMM_WORLD};
};

TEST_F(Teardown, WithPeersNeverContacted) {
  EXPECT_EQ(shut_down(), "");
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, [&] { (void)runtime.world(); }));
}

TEST_F(Teardown, WithAWindowNotFreedAndOperationsInFlight) {
  const Words source = pattern(my_rank(), memory.size());
  const Context context = runtime.context();
  auto window = Window<Word>::create(runtime.world(), memory, {.name = "forgotten"});
  // The context's connection is made only now.
  Request request = window.on(context).put_async(source, {next_rank(), 0});
  const std::string printed = shut_down();
  EXPECT_GT(mpi_sum(contains(printed, {"farside warning: ", "forgotten"}) ? 1 : 0), 0);
  EXPECT_EQ(memory, pattern(previous_rank(), memory.size()));
  EXPECT_TRUE(request.test());
  EXPECT_TRUE(error_of([&] { window.put(1, {my_rank(), 0}); }).has_value());
  EXPECT_TRUE(error_of([&] { window.fence(); }).has_value());
}

TEST_F(Teardown, WithALockHeld) {
  const auto window = Window<Word>::allocate(runtime.world(), 1, {.name = "locked"});
  window.lock(next_rank()).detach();
  EXPECT_TRUE(contains(shut_down(), {"farside warning: ", "locked", " lock"}));
}

TEST_F(Teardown, WithWindowsOfOverlappingTeamsNotFreed) {
  std::vector<Window<Word>> windows;
  for (const int color : {my_rank() / 2, my_rank() % 2, my_rank() == 0 ? 0 : 1}) {
    windows.push_back(Window<Word>::create_dynamic(runtime.world().split(color)));
    windows.back().attach(memory);
  }
  EXPECT_GT(mpi_sum(shut_down().empty() ? 0 : 1), 0);
}

TEST_F(Teardown, ServesARankThatIsStillAtWork) {
  const auto window = Window<Word>::create(runtime.world(), memory);
  if (my_rank() == 0) {
    std::this_thread::sleep_for(300ms);
    EXPECT_EQ(window.fetch(sum, 1, {last_rank(), 0}), 0U);
  }
  shut_down();
  EXPECT_EQ(memory[0], my_rank() == last_rank() ? 1U : 0U);
}

TEST_F(Teardown, ByAnExceptionWaitsForNobody) {
  const CapturedStderr quiet;
  runtime.shutdown();
  const auto program = [] {
    const Runtime own{MPI_COMM_WORLD};
    const auto window = Window<Word>::allocate(own.world(), 1);
    mpi_barrier();
    if (my_rank() == 1) {
      throw std::logic_error{"a bug in the program"};
    }
    window.fence();
  };
  if (my_rank() == 1) {
    EXPECT_THROW(program(), std::logic_error);
  } else {
    const auto error = error_of(program);
    EXPECT_TRUE(error && error->code() == ErrorCode::revoked) << (error ? error->what() : "");
  }
}

class Stalls : public testing::Test {
protected:
  /// Collective. Rank 0 runs `wait`, which ends once the last rank has run `release`.
  static std::string report_of(const Work& wait, const Work& release) {
    const CapturedStderr captured;
    mpi_barrier();
    std::jthread waiter{[&] { EXPECT_FALSE(my_rank() == 0 && error_of(wait)); }};
    if (my_rank() == 0) {
      // A question to rank 1, as for its lock, is a wait of its own, and its answer may be late.
      const auto reports = [&] {
        const std::string text = captured.text();
        return occurrences(text, "farside warning: ") - occurrences(text, "for rank 1, with");
      };
      spin_until([&] { return reports() != 0; });
      std::this_thread::sleep_for(2 * patience);
      EXPECT_EQ(reports(), 1U) << captured.text();
    }
    std::string report = captured.text();
    mpi_barrier();
    if (my_rank() == last_rank()) {
      release();
    }
    return report;
  }
  static void expect_on_rank_zero(const std::string& report, Phrases phrases) {
    if (my_rank() == 0) {
      EXPECT_TRUE(contains(report, phrases));
    }
  }

  static constexpr auto patience = 100ms;
  const CapturedStderr quiet; // on a busy machine, any wait may take that long
  const Runtime runtime{MPI_COMM_WORLD, {.stall_warning = patience}};
  Words memory = Words(1);
  const Window<Word> window = Window<Word>::create(runtime.world(), memory, {.name = "ledger"});
};

TEST_F(Stalls, NameTheWindowTheCallAndTheRanks) {
  if (my_rank() == last_rank()) {
    window.lock(1).detach();
  }
  expect_on_rank_zero(report_of([&] { (void)window.lock(1); }, [&] { window.unlock(1); }),
                      {"ledger", "lock", "rank 1", "rank 3 holds it"});
  expect_on_rank_zero(
      report_of([&] { window.start(std::array{3}); }, [&] { window.post(std::array{0}); }),
      {"ledger", "start", "rank 3"});
  expect_on_rank_zero(
      report_of([&] { window.wait_signal({.slot = 5}); }, [&] { window.signal(0, {.slot = 5}); }),
      {"ledger", "signal", "slot 5"});

  const int pid = runtime.world().allgather(getpid()).back();
  if (my_rank() == 0) {
    window.complete();
    const CapturedStderr captured;
    stop_process(pid);
    const std::jthread waker{[&] {
      spin_until([&] { return !captured.text().empty(); });
      kill(pid, SIGCONT);
    }};
    for (int round = 0; round < 7; ++round) {
      window.accumulate(sum, 1, {3, 0});
    }
    window.flush();
    EXPECT_TRUE(contains(captured.text(), {"ledger", "flush", "rank 3", "batches", "outstanding"}));
  } else if (my_rank() == last_rank()) {
    window.wait();
  }
}

} // namespace
} // namespace farside::test
