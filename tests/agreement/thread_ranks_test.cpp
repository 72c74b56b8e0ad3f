// A team whose ranks are threads of one process, with a bootstrap of its own and no MPI.

#include "thread_ranks.hpp"

#include "core/expect_error.hpp"
#include "team/meeting/introductions.hpp"

#include <gtest/gtest.h>

namespace farside::test {
namespace {

std::vector<int> gather_numbers(const detail::TeamState& team, int mine) {
  std::vector<int> all;
  for (const Bytes& record : team.among_all("allgather")(ByteWriter{}.value(mine).take())) {
    all.push_back(ByteReader{record}.value<int>());
  }
  return all;
}

TEST(ThreadRanks, MakeATeamAndSplitIt) {
  std::atomic<int> arrived = 0;
  on_every_rank([&](const ThreadBootstrap& bootstrap, team::Rendezvous& rendezvous) {
    transport::Engine engine{Settings{}};
    team::Introductions introductions{engine, std::nullopt, [] {}};
    std::shared_ptr<detail::TeamState> team;
    rendezvous.run([&] { team = introductions.make_team(rendezvous, nullptr); });
    const int rank = team->roster().rank;
    EXPECT_EQ(rank, bootstrap.place().rank);
    EXPECT_EQ(gather_numbers(*team, 10 * rank), (std::vector{0, 10, 20, 30}));
    ++arrived;
    team->barrier("barrier");
    EXPECT_EQ(arrived, ranks);
    EXPECT_EQ(gather_numbers(*team->split(rank % 2, -rank), rank),
              (std::vector{2 + rank % 2, rank % 2}));
    team->barrier("shutdown");
  });
}

/// One rank of a job, all of whose ranks vote as it does.
class OneOfTooMany final : public bootstrap::Bootstrap {
public:
  [[nodiscard]] bootstrap::Place place() const override { return {0, team::most_ranks + 1}; }
  Numbers largest(Numbers mine) override { return mine; }
  void gather(std::span<std::byte> /*slots*/) override { ADD_FAILURE(); }
  void broadcast(std::span<std::byte> /*data*/, int /*root*/) override { ADD_FAILURE(); }
  void trade(std::span<const int> /*partners*/, ByteSpan /*mine*/,
             std::span<std::byte> /*theirs*/) override {
    ADD_FAILURE();
  }
};

TEST(ThreadRanks, AreRefusedPastTheLimitBeforeAnyExchange) {
  OneOfTooMany bootstrap;
  team::Rendezvous rendezvous{bootstrap};
  transport::Engine engine{Settings{}};
  team::Introductions introductions{engine, std::nullopt, [] {}};
  expect_error(ErrorCode::limit_exceeded, "1048577 ranks exceeds the limit of 1048576",
               [&] { rendezvous.run([&] { introductions.make_team(rendezvous, nullptr); }); });
}

TEST(ThreadRanks, GatherRecordsOfVeryDifferentSizes) {
  on_every_rank([](const ThreadBootstrap& bootstrap, team::Rendezvous& rendezvous) {
    const auto record_of = [](int rank) {
      return Bytes(static_cast<std::size_t>(1000 * rank), static_cast<std::byte>(rank));
    };
    rendezvous.run([&] {
      EXPECT_EQ(rendezvous.allgather(record_of(bootstrap.place().rank)),
                (std::vector{record_of(0), record_of(1), record_of(2), record_of(3)}));
    });
  });
}

TEST(ThreadRanks, AllHearOfOneThatStarvesBeforeOrAfterAnExchange) {
  for (const int exchanges : {0, 1, 2}) {
    on_every_rank([&](const ThreadBootstrap& bootstrap, team::Rendezvous& rendezvous) {
      const bool starves = bootstrap.place().rank == 2;
      try {
        rendezvous.run([&] {
          for (int done = 0; done < (starves ? exchanges : 2); ++done) {
            rendezvous.allgather({});
          }
          if (starves) {
            throw std::bad_alloc{};
          }
        });
        ADD_FAILURE() << "it succeeded";
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::out_of_memory);
        EXPECT_EQ(error.rank(), 2);
      }
    });
  }
}

} // namespace
} // namespace farside::test
