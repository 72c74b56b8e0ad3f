// Runs under Valgrind, and asks it for what happened between two points, so that MPI's own
// findings need no suppressions.

#include "support/checks.hpp"

#include <valgrind/memcheck.h>

namespace farside::test {
namespace {

void start_work_and_stop() {
  const Runtime runtime{MPI_COMM_WORLD};
  EXPECT_TRUE(runtime.network().starts_with(expected_network()));
  Words memory(1000);
  const Words source = pattern(0, memory.size());
  const Context context = runtime.context();
  for (const auto& window : {Window<Word>::allocate(runtime.world(), memory.size()),
                             Window<Word>::create(runtime.world(), memory)}) {
    const Lock lock = window.lock(next_rank());
    window.on(context).put_async(source, {next_rank(), 0}).wait();
    EXPECT_EQ(window.load({next_rank(), 1}), source[1]);
  }
}

unsigned long lost_bytes() {
  unsigned long lost = 0;
  [[maybe_unused]] unsigned long other = 0;
  VALGRIND_DO_QUICK_LEAK_CHECK;
  VALGRIND_COUNT_LEAKS(lost, other, other, other);
  return lost;
}

TEST(Valgrind, FindsNoErrorAndNoLeakInStartupAndTeardown) {
  ASSERT_TRUE(RUNNING_ON_VALGRIND);
  set_time_limit(300s);
  const auto errors = VALGRIND_COUNT_ERRORS;
  start_work_and_stop();
  // The first round also counts what the libraries keep, or lose, as they load.
  const unsigned long lost = lost_bytes();
  start_work_and_stop();
  EXPECT_EQ(VALGRIND_COUNT_ERRORS, errors);
  EXPECT_LE(lost_bytes(), lost);
}

} // namespace
} // namespace farside::test
