#include "support/ranks.hpp"

#include <gtest/gtest.h>
#include <mpi.h>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>
#include <thread>

namespace farside::test {
namespace {

using namespace std::chrono_literals;

constexpr auto usual_limit = 60s;
constexpr auto grace_after_fatal_failure = 5s;

int rank = 0;
int size = 1;
/// Standard error, also while a test captures that.
const int report = dup(STDERR_FILENO);
/// A copy of MPI_COMM_WORLD, so that a test that fails halfway cannot confuse the meeting after it.
MPI_Comm meeting = MPI_COMM_NULL;
std::function<void()> waiting_work;
const char* running_test = "the set-up";
/// Written ahead of time, since a signal handler cannot format it.
std::array<char, 512> last_words;

void expire(int /*signal*/) {
  [[maybe_unused]] const auto written =
      write(report, last_words.data(), std::strlen(last_words.data()));
  _exit(EXIT_FAILURE);
}

void arm(std::chrono::seconds limit, const char* doing, const char* name) {
  static const char* const factor = std::getenv("TEST_TIME_FACTOR");
  const long seconds = limit.count() * (factor == nullptr ? 1 : std::max(1L, std::atol(factor)));
  (void)std::snprintf(last_words.data(), last_words.size(),
                      "[ TIMEOUT  ] rank %d: gave up after %ld s %s %s\n", rank, seconds, doing,
                      name);
  alarm(static_cast<unsigned>(seconds));
}

long long sum_over(MPI_Comm communicator, long long value) {
  long long total = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(&value, &total, 1, MPI_LONG_LONG, MPI_SUM, communicator, &request);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    if (waiting_work) {
      waiting_work();
    }
    std::this_thread::yield();
  }
  return total;
}

class Referee : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& test) override {
    running_test = test.name();
    set_time_limit(usual_limit);
  }

  void OnTestPartResult(const testing::TestPartResult& part) override {
    if (part.failed() && rank != 0) {
      (void)dprintf(report, "%s:%d: Failure on rank %d in %s\n%s\n",
                    part.file_name() == nullptr ? "unknown file" : part.file_name(),
                    part.line_number(), rank, running_test, part.message());
    }
    if (part.fatally_failed()) {
      arm(grace_after_fatal_failure, "waiting for the other ranks, having failed", running_test);
    }
  }

  void OnTestEnd(const testing::TestInfo& test) override {
    const bool failed = test.result()->Failed();
    if (meeting != MPI_COMM_NULL) {
      const long long failures = sum_over(meeting, failed ? 1 : 0);
      if (failures != 0 && !failed && rank == 0) {
        ADD_FAILURE() << "failed on " << failures << " of the other ranks";
      }
    }
    arm(usual_limit, "in the set-up or teardown after", test.name());
  }
};

/// Returns in a child. The parent reports how that ended, but calls a SIGKILL a success.
void become_mortal() {
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return;
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) {
    std::perror("--mortal");
    _exit(EXIT_FAILURE);
  }
  if (WIFSIGNALED(status)) {
    _exit(WTERMSIG(status) == SIGKILL ? EXIT_SUCCESS : 128 + WTERMSIG(status));
  }
  _exit(WEXITSTATUS(status));
}

int run(int argc, char** argv) {
  const auto has_flag =
      [arguments = std::span{argv, static_cast<std::size_t>(argc)}](std::string_view flag) {
        return std::find(arguments.begin(), arguments.end(), flag) != arguments.end();
      };
  if (has_flag("--mortal")) {
    become_mortal();
  }
  (void)std::signal(SIGALRM, expire);
  arm(usual_limit, "in", "MPI_Init");
  int provided = 0;
  MPI_Init_thread(&argc, &argv, has_flag("--mpi-threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                  &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_dup(MPI_COMM_WORLD, &meeting);

  testing::InitGoogleTest(&argc, argv);
  auto& listeners = testing::UnitTest::GetInstance()->listeners();
  if (rank != 0) {
    delete listeners.Release(listeners.default_result_printer());
  }
  listeners.Append(new Referee);
  set_time_limit(usual_limit);
  int status = RUN_ALL_TESTS();
  if (testing::UnitTest::GetInstance()->test_to_run_count() == 0) {
    (void)std::fputs("no test matches the filter\n", stderr);
    status = EXIT_FAILURE;
  }

  waiting_work = nullptr;
  if (meeting != MPI_COMM_NULL) {
    arm(usual_limit, "in", "MPI_Finalize");
    end_mpi();
  }
  return status;
}

} // namespace

int my_rank() { return rank; }
int rank_count() { return size; }

void mpi_barrier() { (void)mpi_sum(0); }
long long mpi_sum(long long value) { return sum_over(MPI_COMM_WORLD, value); }

void set_time_limit(std::chrono::seconds limit) { arm(limit, "in", running_test); }

void while_waiting(std::function<void()> work) { waiting_work = std::move(work); }

void end_mpi() {
  (void)sum_over(meeting, 0);
  MPI_Comm_free(&meeting);
  MPI_Finalize();
}

} // namespace farside::test

int main(int argc, char** argv) { return farside::test::run(argc, argv); }
