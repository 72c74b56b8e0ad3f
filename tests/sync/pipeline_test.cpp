// A one-way pipeline of epochs between two nodes, in which a post stands for an acknowledgement.

#include "support/fixture.hpp"

#include <array>

namespace farside::test {
namespace {

constexpr Word epochs = 200;

/// Returns the messages that the target has sent.
long long run_pipeline(const Exposed<>& window) {
  const Stats traffic = traffic_of(runtime(), [&] {
    for (Word epoch = 1; epoch <= epochs; ++epoch) {
      if (my_rank() == 0) {
        window.start(std::array{1});
        window.put(epoch, {1, 0});
        window.complete();
      } else {
        window.post(std::array{0});
        window.wait();
        EXPECT_EQ(window.mine()[0], epoch);
      }
    }
  });
  return mpi_sum(my_rank() == 1 ? static_cast<long long>(messages(traffic)) : 0);
}

TEST(Pipelines, TakeOneMessageEachWayForAnEpoch) {
  const Exposed<> window{Memory::allocated, 1};
  while (static_cast<Word>(run_pipeline(window)) > epochs + epochs / 8) {
    // The origin guesses, and is wrong for a while after either rank has lost its core.
  }
  window.fence();
}

// Needs FARSIDE_PROGRESS_THREAD=0.
TEST(UnservedPipelines, HaveEveryEpochAcknowledged) {
  const Exposed<> window{Memory::allocated, 1};
  EXPECT_GE(static_cast<Word>(run_pipeline(window)), 2 * epochs);
  window.fence();
}

TEST(Pipelines, CompleteTheirLastEpochThoughNoPostFollows) {
  const Exposed<> window{Memory::allocated, 1};
  for (int round = 0; round < 5; ++round) {
    run_pipeline(window);
    if (my_rank() == 0) {
      window.start(std::array{1});
      window.put(0, {1, 0});
      window.complete();
    } else {
      window.post(std::array{0});
    }
    mpi_barrier();
    if (my_rank() == 1) {
      EXPECT_EQ(std::atomic_ref{window.mine()[0]}.load(), 0U);
      window.wait();
    }
  }
}

} // namespace
} // namespace farside::test
