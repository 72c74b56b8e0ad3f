// No rank sends to one that has drained, and is therefore free to close its endpoint. No progress
// thread runs, so each test decides who polls when.

#include "thread_ranks.hpp"

#include "team/meeting/introductions.hpp"

#include <gtest/gtest.h>

#include <latch>

namespace farside::test {
namespace {

using namespace std::chrono_literals;
using transport::Engine;

/// Runs `program` when all have talked over the network, and their last letters are unacknowledged.
template <class Program> void after_the_last_barrier(Program program) {
  on_every_rank([&](const ThreadBootstrap& /*bootstrap*/, team::Rendezvous& rendezvous) {
    Engine engine{with_environment({.shm = false, .progress_thread = false})};
    team::Introductions introductions{engine, std::nullopt, [] {}};
    std::shared_ptr<detail::TeamState> team;
    rendezvous.run([&] { team = introductions.make_team(rendezvous, nullptr); });
    team->connect();
    team->barrier("shutdown");
    EXPECT_GT(engine.stats().network_messages, 0U);
    program(engine, team->roster());
  });
}

void poll_until(Engine& engine, const std::latch& done) {
  while (!done.try_wait()) {
    engine.progress(engine.first_worker());
    std::this_thread::yield();
  }
}

/// Its endpoint is still open, so whatever is sent to it shows.
int late_messages(Engine& engine) {
  struct Counter final : transport::Receiver {
    void receive(ByteSpan /*message*/) noexcept override { ++count; }
    int count = 0;
  } counter;
  transport::Worker& worker = engine.first_worker();
  const std::scoped_lock lock{worker.lock};
  for (int round = 0; round < 50; ++round) {
    worker.lane(transport::Via::network)->channel().poll(counter);
    std::this_thread::sleep_for(1ms);
  }
  return counter.count;
}

TEST(Goodbye, RanksThatDrainLaterSendNothingToTheFirst) {
  std::latch first_has_drained{1};
  std::latch all_have_drained{ranks};
  after_the_last_barrier([&](Engine& engine, const team::Roster& roster) {
    if (roster.rank != 0) {
      poll_until(engine, first_has_drained);
    }
    engine.drain();
    if (roster.rank == 0) {
      first_has_drained.count_down();
    }
    all_have_drained.arrive_and_wait();
    EXPECT_EQ(late_messages(engine), 0) << "on rank " << roster.rank;
  });
}

TEST(Goodbye, RanksThatDrainTogetherLeaveNoMessageUnread) {
  for (int round = 0; round < 3; ++round) {
    std::latch all_have_drained{ranks};
    after_the_last_barrier([&](Engine& engine, const team::Roster& roster) {
      engine.drain();
      all_have_drained.arrive_and_wait();
      EXPECT_EQ(late_messages(engine), 0) << "on rank " << roster.rank;
    });
  }
}

TEST(Goodbye, ARankThatEndsWithoutOneIsFoundLost) {
  std::latch all_have_passed{ranks};
  after_the_last_barrier([&](Engine& engine, const team::Roster& roster) {
    all_have_passed.count_down();
    poll_until(engine, all_have_passed);
    if (roster.rank == 0) {
      engine.stop();
    } else {
      engine.drain();
      EXPECT_TRUE(roster.peer(0).is_lost()) << "on rank " << roster.rank;
    }
  });
}

} // namespace
} // namespace farside::test
