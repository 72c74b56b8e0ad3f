// One rank's program ends while the others still need it, or merely before theirs.

#include "support/checks.hpp"

#include <array>
#include <thread>

namespace farside::test {
namespace {

constexpr int quitter = 1;
/// Longer than it takes to find a standstill.
constexpr auto long_work = 3s;

/// The locals of a `main`, which are destroyed from the last to the first.
struct Program {
  Runtime runtime{MPI_COMM_WORLD};
  Team world = runtime.world();
  Window<Word> older = Window<Word>::allocate(world, 1);
  Window<Word> newer = Window<Word>::allocate(world, 1);
};

struct Waiting {
  const char* name;
  void (*wait)(Program&);
};
std::ostream& operator<<(std::ostream& stream, const Waiting& waiting) {
  return stream << waiting.name;
}

class EarlyReturn : public testing::TestWithParam<Waiting> {};

TEST_P(EarlyReturn, FailsTheOthersWait) {
  const CapturedStderr captured;
  const auto error = error_of([] {
    Program program;
    EXPECT_EQ(program.world.node_count(), expected_nodes());
    if (my_rank() == quitter) {
      program.older.lock(quitter).detach();
      (void)program.older.load({quitter, 0});
    }
    program.world.barrier();
    if (my_rank() != quitter) {
      GetParam().wait(program);
    }
  });
  if (my_rank() != quitter) {
    ASSERT_TRUE(error);
    // A rank that has heard first unwinds, and so revokes. Of two frees, either may give way. If
    // that lets the quitter through its frees, its shutdown meets the others' barrier.
    EXPECT_TRUE(error->code() == ErrorCode::peer_failed || error->code() == ErrorCode::revoked ||
                contains(error->what(), {"free on ", "can never end"}) ||
                (error->rank() == quitter &&
                 contains(error->what(), {"called shutdown where another called barrier"})))
        << error->what();
  }
  const std::string said = captured.text() + (error ? error->what() : "");
  EXPECT_GT(mpi_sum(contains(said, {"free on ", "did it return early?"}) ? 1 : 0), 0);
}

INSTANTIATE_TEST_SUITE_P(
    , EarlyReturn,
    testing::Values(
        Waiting{"fence", [](Program& p) { p.older.fence(); }},
        Waiting{"barrier", [](Program& p) { p.world.barrier(); }},
        Waiting{"creation", [](Program& p) { (void)Window<Word>::allocate(p.world, 1); }},
        Waiting{"free",
                [](Program& p) {
                  p.older.free();
                  p.world.barrier(); // the quitter may have come after all, if another gave way
                }},
        Waiting{"lock",
                [](Program& p) {
                  const Lock held = p.older.lock(quitter);
                  (void)p.older.load({quitter, 0});
                  p.world.barrier(); // the quitter may have let go on its way out
                }},
        Waiting{"signal", [](Program& p) { p.newer.wait_signal({.slot = 0}); }},
        Waiting{"start", [](Program& p) { p.newer.start(std::array{quitter}); }}),
    testing::PrintToStringParamName());

TEST(Parting, FreeNeverPairsWithFence) {
  const CapturedStderr quiet;
  const Runtime runtime{MPI_COMM_WORLD};
  for (const int culprit : {0, last_rank()}) {
    auto window = Window<Word>::allocate(runtime.world(), 1);
    window.fence();
    const Work mismatch = [&] {
      if (my_rank() != culprit) {
        EXPECT_TRUE(blames(culprit, ErrorCode::synchronization, [&] { window.fence(); },
                           {"called free", "called fence"}));
      }
      window.free();
    };
    EXPECT_TRUE(
        blames(culprit, ErrorCode::synchronization, mismatch, {"called free", "called fence"}));
    runtime.world().barrier();
  }
}

TEST(Parting, ShutdownNeverPairsWithBarrier) {
  const CapturedStderr quiet;
  Runtime runtime{MPI_COMM_WORLD};
  const Work mismatch = [&] {
    my_rank() == quitter ? runtime.shutdown() : runtime.world().barrier();
  };
  EXPECT_TRUE(
      blames(quitter, ErrorCode::synchronization, mismatch, {"called shutdown", "called barrier"}));
}

TEST(Parting, ShutdownEndsAWaitInAnotherCollective) {
  const CapturedStderr quiet;
  Runtime runtime{MPI_COMM_WORLD};
  if (my_rank() == quitter) {
    EXPECT_TRUE(throws(ErrorCode::synchronization, [&] { runtime.shutdown(); }, {"never end"}));
  } else {
    EXPECT_TRUE(
        blames(quitter, ErrorCode::peer_failed, [&] { (void)runtime.world().allgather(0); }));
  }
  mpi_barrier();
}

TEST(Parting, LongBeforeTheOthersIsCorrect) {
  const CapturedStderr captured;
  EXPECT_FALSE(error_of([] {
    const Program program;
    const Team rest = program.world.split(my_rank() == quitter ? 1 : 0);
    if (my_rank() == quitter) {
      return;
    }
    // First one computes while the others wait. Then all wait, but a second thread computes.
    std::this_thread::sleep_for(my_rank() == 0 ? long_work : 0s);
    rest.barrier();
    std::jthread helper;
    if (my_rank() == 0) {
      helper = std::jthread{[&] {
        std::this_thread::sleep_for(long_work);
        program.newer.signal(0, {.slot = 0});
      }};
      program.newer.wait_signal({.slot = 0});
    }
    rest.barrier();
    program.newer.fetch(sum, 1, {quitter, 0});
    rest.barrier();
    EXPECT_EQ(program.newer.load({quitter, 0}), as_size(rest.size()));
  }));
  EXPECT_EQ(captured.text(), "");
}

} // namespace
} // namespace farside::test
