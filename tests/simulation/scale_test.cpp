// What must not grow with the number of ranks. Times here are simulated, and so exact.

#include "census.hpp"
#include "hot_spot.hpp"
#include "program.hpp"

#include "team/roster.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <numeric>

namespace farside::simulation {
namespace {

using namespace std::chrono_literals;

std::int64_t log2_of(int ranks) { return std::bit_width(static_cast<unsigned>(ranks - 1)); }

void expect_logarithmic(const Census& census, int ranks, int per_node) {
  SCOPED_TRACE(text(ranks, " ranks"));
  const std::int64_t steps = log2_of(ranks) + 2 * log2_of(per_node);
  for (const Call call : {Call::create, Call::fence, Call::error, Call::free}) {
    SCOPED_TRACE(call_names.at(static_cast<std::size_t>(call)));
    EXPECT_GT(census[call].steps, 0);
    EXPECT_LE(census[call].steps, steps);
    EXPECT_LE(census[call].messages, 2 * steps); // each may have to acknowledge another
    EXPECT_LE(census[call].bytes, 256 * (steps + per_node));
    EXPECT_LE(census[call].connections, 2 * log2_of(ranks) + 2);
  }
  EXPECT_LE(census[Call::first_use].steps, 2 * log2_of(ranks));
  EXPECT_EQ(census[Call::later_use].steps, 2);
  EXPECT_GT(census.watches, 0);
  EXPECT_LE(census.watches, 6);
}

TEST(Counts, GrowWithTheLogarithmOfTheRanks) {
  for (const auto& [per_node, offload] : {std::pair{1, Offload::none}, {16, Offload::atomics}}) {
    SCOPED_TRACE(text(per_node, " on each node"));
    const Census few = take_census(place(32, per_node, Placement::blocks), offload);
    const Census many = take_census(place(256, per_node, Placement::blocks), offload);
    expect_logarithmic(few, 32, per_node);
    expect_logarithmic(many, 256, per_node);
    EXPECT_EQ(many[Call::create].kept, few[Call::create].kept);
    EXPECT_EQ(many.bootstrap.collectives, few.bootstrap.collectives);
  }
}

TEST(Counts, GrowWithTheRanksInASmallTeam) {
  const Census census =
      take_census(place(64, 1, Placement::blocks), Offload::none, {.small_team = 64});
  EXPECT_GT(census[Call::create].bytes, 64 * 64);
  EXPECT_GE(census.watches, 63);
}

std::int64_t bytes_of_roster(int ranks, int per_node, Placement placement) {
  team::Roster::Members members{.most_for_small = 16};
  members.ids.resize(static_cast<std::size_t>(ranks));
  std::iota(members.ids.begin(), members.ids.end(), Word{1} << 50);
  if (placement == Placement::random) { // as after a split with any keys
    std::shuffle(members.ids.begin(), members.ids.end(), std::mt19937{members.ids.size()});
  }
  const std::vector<int> nodes = place(ranks, per_node, placement);
  members.nodes.assign(nodes.begin(), nodes.end());
  transport::Peers peers;
  for (std::size_t rank = 0; rank != nodes.size(); ++rank) {
    if (nodes[rank] == nodes[0]) {
      peers.of(members.ids[rank]).neighbor.emplace(announcement_file());
    }
  }
  const std::int64_t before = heap_of(0).live;
  const team::Roster roster{peers, members};
  return heap_of(0).live - before;
}

TEST(Rosters, KeepAtMostEightBytesForEachRank) {
  constexpr int ranks = 100'000;
  for (const Placement placement : {Placement::blocks, Placement::round_robin, Placement::random}) {
    for (const int per_node : {1, 2, 64}) {
      const int bytes = std::stoi(log_of({.nodes = {0}}, [&](Cluster&, Cluster::Member&) {
        print_line({text(bytes_of_roster(ranks, per_node, placement))});
      }));
      EXPECT_GT(bytes, 0);
      EXPECT_LE(bytes, 8 * ranks) << per_node;
      RecordProperty(text("placement", static_cast<int>(placement), "x", per_node), bytes);
    }
  }
}

TEST(LargeTeams, NeedATargetsCpuOnlyAtTheFirstUse) {
  const simulation::Setup setup{.nodes = place(32, 1, Placement::blocks),
                                .fabric = {.offload = Offload::atomics}};
  const std::string log = log_of(setup, [](Cluster& cluster, Cluster::Member& member) {
    const auto window = Window<Word>::allocate(member.world(), 2, {.favors_single_atomics = true});
    constexpr int target = 11; // no link of rank 0
    member.meet();
    for (Word use = 0; use != 2 && member.world().rank() == 0; ++use) {
      cluster.scheduler.stop(target, 2s);
      const Time start = cluster.scheduler.now();
      {
        const Lock lock = window.lock(target);
        window.put(window.get({target, 0}) + 1, {target, 0});
      }
      const Word before = window.fetch(sum, 1, {target, 1});
      print_line(
          {text("use ", before, cluster.scheduler.now() - start < 1ms ? " goes" : " waits")});
    }
    member.meet();
  });
  EXPECT_EQ(log, "use 0 waits\nuse 1 goes\n");
}

TEST(LargeTeams, AllHearOfADeathThroughFewConnections) {
  constexpr int ranks = 200;
  const simulation::Setup setup{.nodes = place(ranks, 1, Placement::blocks)};
  const std::string log = log_of(setup, [](Cluster& cluster, Cluster::Member& member) {
    const auto window = Window<Word>::allocate(member.world(), 0);
    const int rank = member.world().rank();
    const Time start = cluster.scheduler.now();
    if (rank == 77) {
      cluster.scheduler.sleep(500ms);
      cluster.kill(rank, false);
      cluster.scheduler.doze(never);
    }
    try {
      window.wait_signal({});
    } catch (const Error& error) {
      const bool is_cheap = std::cmp_less_equal(cluster.lookout.connections(rank), 6);
      print_line({text("lost ", error.rank(), cluster.scheduler.now() - start < 1s ? " soon" : "",
                       is_cheap ? " and cheaply" : "")});
    }
    vanish(cluster, member);
  });
  EXPECT_EQ(occurrences(log, "lost 77 soon and cheaply\n"), ranks - 1) << log;
}

class HotSpots : public testing::TestWithParam<std::size_t> {};

TEST_P(HotSpots, KeepTheTargetsMemoryBoundedAndStarveNobody) {
  constexpr int ranks = 320; // more than the target has buffers
  const auto rush = static_cast<Rush>(GetParam());
  const Strain strain = strain_of(rush, ranks, 3);
  EXPECT_LE(strain.buffers, 280 * Fabric::Nature{}.max_message);
  // The flood is 120 MB, or 15 MB of remote functions.
  EXPECT_LE(strain.heap, 12'000'000);
  EXPECT_LE(strain.watches, 40);
  EXPECT_LE(strain.overtaken, 3 * ranks / 2);
}

// With so many, a stream's window is short, and requests for its acknowledgements join the crowd.
TEST(Floods, OfLongBatchesNeitherPileUpNorStarveShortOnes) {
  constexpr int ranks = 1024;
  const Strain strain = strain_of(Rush::puts, ranks, 3);
  EXPECT_LE(strain.heap, 12'000'000);
  EXPECT_LE(strain.overtaken, 2 * ranks);
}

INSTANTIATE_TEST_SUITE_P(, HotSpots, testing::Range(std::size_t{0}, rush_names.size()),
                         [](const auto& each) { return rush_names.at(each.param); });

} // namespace
} // namespace farside::simulation
