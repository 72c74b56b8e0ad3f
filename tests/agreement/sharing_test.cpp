// Ranks of one host that cannot open each other's shared memory.

#include "support/checks.hpp"

#include "core/faults.hpp"

namespace farside::test {
namespace {

/// Collective. The last rank then cannot open the memory of rank 0.
Runtime start_with_a_refusal(const Settings& settings = {}) {
  if (my_rank() == last_rank()) {
    detail::inject_failure(detail::Step::share);
  }
  return Runtime{MPI_COMM_WORLD, settings};
}

void expect_ring_works(const Window<Word>& window) {
  window.put(as_size(my_rank()), {next_rank(), 0});
  window.fence();
  EXPECT_EQ(window.local()[0], as_size(previous_rank()));
}

TEST(Sharing, ThatIsRefusedFallsBackToTheNetworkAndSaysSoOnce) {
  const CapturedStderr captured;
  const Runtime runtime = start_with_a_refusal();
  for (const Team& team :
       {runtime.world(), runtime.team(MPI_COMM_WORLD), runtime.world().split(0)}) {
    EXPECT_EQ(team.node_count(), 2);
    const auto window = Window<Word>::allocate(team, 1);
    for (const int rank : all_ranks()) {
      const bool is_near = (rank == last_rank()) == (my_rank() == last_rank());
      EXPECT_EQ(window.path(rank), is_near ? Path::direct : Path::network);
    }
    expect_ring_works(window);
  }
  EXPECT_TRUE(runtime.network().starts_with(expected_network()));
  EXPECT_EQ(occurrences(captured.text(), "farside warning"), my_rank() == last_rank() ? 1U : 0U);
  EXPECT_EQ(mpi_sum(contains(captured.text(), {"cannot share memory", "injected"}) ? 1 : 0), 1);
}

TEST(Sharing, IsNotNeededWithoutShm) {
  const CapturedStderr captured;
  const Runtime runtime = start_with_a_refusal({.shm = false});
  EXPECT_EQ(runtime.world().node_count(), rank_count());
  expect_ring_works(Window<Word>::allocate(runtime.world(), 1));
  EXPECT_EQ(captured.text(), "");
}

} // namespace
} // namespace farside::test
