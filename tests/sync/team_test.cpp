// Teams and their collectives.

#include "support/fixture.hpp"

#include <algorithm>
#include <stdexcept>
#include <thread>

namespace farside::test {
namespace {

/// Collective over `team`. Its members, as ranks of the world.
std::vector<int> members_of(const Team& team) { return team.allgather(my_rank()); }

std::vector<int> ranks_where(const std::function<bool(int)>& belongs) {
  std::vector<int> ranks = all_ranks();
  std::erase_if(ranks, std::not_fn(belongs));
  return ranks;
}

TEST(Teams, NumberTheirRanksAsTheCommunicatorDoesAndOutliveIt) {
  EXPECT_EQ(world().rank(), my_rank());
  EXPECT_EQ(world().size(), rank_count());
  MPI_Comm reversed = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, my_rank() == 0 ? 0 : 1, -my_rank(), &reversed);
  const Team team = runtime().team(reversed);
  MPI_Comm_free(&reversed);
  std::vector<int> expected = ranks_where([](int rank) { return (rank == 0) == (my_rank() == 0); });
  std::reverse(expected.begin(), expected.end());
  EXPECT_EQ(members_of(team), expected);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, [] { (void)runtime().team(MPI_COMM_NULL); }));
}

TEST(Teams, SplitByColourAndOrderByKey) {
  const Team team = world().split(my_rank() % 2, my_rank() < 2 ? 5 : -5);
  std::vector<int> expected = ranks_where([](int rank) { return rank % 2 == my_rank() % 2; });
  std::rotate(expected.begin(), expected.begin() + 1, expected.end());
  EXPECT_EQ(members_of(team), expected);
  EXPECT_EQ(members_of(team.split(0)), expected);
}

TEST(Teams, SplitByNodeAndByNumaDomain) {
  const auto is_neighbour = [](int rank) {
    return world().node_of(rank) == world().node_of(my_rank());
  };
  const Team node = world().split_by_node();
  EXPECT_EQ(node.node_count(), 1);
  EXPECT_EQ(members_of(node), ranks_where(is_neighbour));

  const std::vector<int> domains = world().allgather(locality().numa_node);
  EXPECT_EQ(members_of(world().split_by_numa()), ranks_where([&](int rank) {
              return is_neighbour(rank) && domains[as_size(rank)] == domains[as_size(my_rank())];
            }));
}

TEST(Teams, HoldEveryRankAtABarrierUntilTheLastArrives) {
  const Exposed window{Memory::allocated, 1};
  for (int round = 0; round < 24; ++round) {
    if (round % rank_count() == my_rank()) {
      std::this_thread::sleep_for(1ms);
    }
    window.fetch(sum, 1, {0, 0});
    world().barrier();
    ASSERT_GE(window.load({0, 0}), as_size((round + 1) * rank_count()));
  }
}

TEST(Teams, GatherMoreThanFitsInAMessage) {
  constexpr std::size_t count = 40'000;
  const Words mine = pattern(my_rank(), count);
  Words all(count * as_size(rank_count()));
  world().allgather_bytes(std::as_bytes(std::span{mine}), std::as_writable_bytes(std::span{all}));
  for (const int rank : all_ranks()) {
    EXPECT_EQ(copy_of(std::span{all}.subspan(as_size(rank) * count, count)), pattern(rank, count));
  }
}

TEST(Teams, AgreeOnTheLowestRanksFailure) {
  const auto fail_from_rank_one = [] {
    if (my_rank() >= 1) {
      throw Error{ErrorCode::limit_exceeded, "too much on " + std::to_string(my_rank())};
    }
  };
  EXPECT_TRUE(all_blame(1, ErrorCode::limit_exceeded,
                        [&] { world().agree("counting sheep", fail_from_rank_one); },
                        {"counting sheep", "too much on 1"}));
  const auto run_out = [] {
    if (my_rank() == last_rank()) {
      throw std::bad_alloc{};
    }
  };
  EXPECT_TRUE(
      all_blame(last_rank(), ErrorCode::out_of_memory, [&] { world().agree("growing", run_out); }));
  EXPECT_FALSE(error_of([] { world().agree("resting", [] {}); }));
}

} // namespace
} // namespace farside::test
