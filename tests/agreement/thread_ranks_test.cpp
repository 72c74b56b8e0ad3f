// A team whose ranks are threads of one process, with a bootstrap of its own and no MPI.

#include "team/meeting/introductions.hpp"
#include "team/meeting/rendezvous.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <barrier>
#include <thread>

namespace farside {
namespace {

constexpr int ranks = 4;

struct Table {
  std::barrier<> all{ranks};
  std::array<Bytes, ranks> laid_out;
};

class ThreadBootstrap final : public bootstrap::Bootstrap {
public:
  ThreadBootstrap(Table& table, int rank) noexcept : table_{table}, rank_{rank} {}

  [[nodiscard]] bootstrap::Place place() const override { return {rank_, ranks}; }

  Numbers largest(Numbers mine) override {
    std::array<Numbers, ranks> all{};
    all.at(static_cast<std::size_t>(rank_)) = mine;
    gather(std::as_writable_bytes(std::span{all}));
    for (const Numbers& theirs : all) {
      std::ranges::transform(mine, theirs, mine.begin(), std::ranges::max);
    }
    return mine;
  }

  void gather(std::span<std::byte> slots) override {
    const auto own = static_cast<std::size_t>(rank_);
    const std::size_t slot = slots.size() / ranks;
    table_.laid_out.at(own) = copy_bytes(slots.subspan(own * slot, slot));
    table_.all.arrive_and_wait();
    auto out = slots.begin();
    for (const Bytes& theirs : table_.laid_out) {
      out = std::copy(theirs.begin(), theirs.end(), out);
    }
    table_.all.arrive_and_wait();
  }

private:
  Table& table_;
  int rank_;
};

template <class Program> void on_every_rank(Program program) {
  Table table;
  std::array<std::jthread, ranks> threads;
  for (int rank = 0; rank < ranks; ++rank) {
    threads.at(static_cast<std::size_t>(rank)) = std::jthread{[&, rank] {
      ThreadBootstrap bootstrap{table, rank};
      team::Rendezvous rendezvous{bootstrap};
      program(bootstrap, rendezvous);
    }};
  }
}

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
    rendezvous.run([&] {
      team = introductions.make_team(
          bootstrap, [&](ByteSpan mine) { return rendezvous.allgather(mine); }, nullptr);
    });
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
} // namespace farside
