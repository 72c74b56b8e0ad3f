// Programs that must fail, to show that the harness notices. See harness_test.sh.

#include "support/ranks.hpp"

#include <gtest/gtest.h>

#include <unistd.h>

namespace farside::test {
namespace {

TEST(Harness, Passes) { EXPECT_EQ(mpi_sum(my_rank() + 1), rank_count() * (rank_count() + 1) / 2); }

TEST(Harness, FailsOnTheLastRank) { EXPECT_NE(my_rank(), rank_count() - 1); }

TEST(Harness, LeavesTheOthersWaiting) {
  ASSERT_NE(my_rank(), rank_count() - 1);
  mpi_barrier();
}

TEST(Harness, Hangs) {
  set_time_limit(std::chrono::seconds{1});
  pause();
}

} // namespace
} // namespace farside::test
