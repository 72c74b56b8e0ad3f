// What ranks are told when something goes wrong, at moments that random programs seldom hit.

#include "program.hpp"

#include "core/text.hpp"

#include <array>
#include <stdexcept>

namespace farside::simulation {
namespace {

using namespace std::chrono_literals;

TEST(LostData, FailsAFenceAtEveryRank) {
  constexpr int ranks = 8;
  const simulation::Setup setup{.nodes = place(ranks, 1, Placement::blocks)};
  const std::string log = log_of(setup, [](Cluster& cluster, Cluster::Member& member) {
    const auto window = Window<Word>::allocate(member.world(), 1);
    member.meet();
    try {
      if (member.world().rank() == 0) {
        cluster.fabric.reset_after(0, false, [] {});
        window.put(1, {3, 0}); // which is no partner of this rank in a barrier
      } else {
        cluster.scheduler.sleep(10ms);
      }
      window.fence();
    } catch (const Error& error) {
      print_line({error.code() == ErrorCode::peer_failed ? "fails" : error.what()});
    }
    vanish(cluster, member);
  });
  EXPECT_EQ(occurrences(log, "fails\n"), ranks) << log;
}

TEST(LostData, FailsAnEpochThatARevocationHasCutShort) {
  const simulation::Setup setup{.nodes = {0, 1, 1}, .fabric = {.latency = 100us}};
  const std::string log = log_of(setup, [](Cluster& cluster, Cluster::Member& member) {
    const auto window = Window<Word>::allocate(member.world(), 1);
    const int rank = member.world().rank();
    member.meet();
    try {
      if (rank == 0) {
        window.start(std::array{2});
        window.put(1, {2, 0});
        window.complete();
      } else if (rank == 1) { // while the put and the notice are on their way
        cluster.scheduler.sleep(150us);
        window.revoke();
      } else {
        window.post(std::array{0});
        window.wait();
      }
    } catch (const Error& error) {
      print_line({text(rank, " has heard: ", error.what())});
    }
    vanish(cluster, member);
  });
  EXPECT_EQ(occurrences(log, "2 has heard: wait: window 1 was revoked by rank 1"), 1) << log;
}

struct Failing {
  void operator()() const { throw std::logic_error{"a bug"}; }
};

TEST(SymmetricCalls, TakePlaceWhereTheirFenceFailsAtOneRank) {
  for (const bool deallocates : {true, false}) {
    const simulation::Setup setup{.nodes = {0, 1, 2}};
    const std::string log = log_of(setup, [&](Cluster& cluster, Cluster::Member& member) {
      const Team& world = member.world();
      const Heap heap{world, 4096, {.functions = true}};
      const auto words = heap.allocate_symmetric<Word>(2);
      if (world.rank() == 1) {
        heap.call(2, Failing{});
      }
      try {
        deallocates ? heap.deallocate_symmetric(words) : (void)heap.reallocate_symmetric(words, 4);
      } catch (const Error& error) {
        print_line({error.code() == ErrorCode::function_failed ? "fails" : error.what()});
      }
      const Word offset = heap.allocate_symmetric<Word>(1).address().offset;
      print_line({world.allreduce(sum, offset) == 3 * offset ? "alike" : "unlike"});
      vanish(cluster, member);
    });
    EXPECT_EQ(occurrences(log, "fails\n"), deallocates ? 1 : 3) << log;
    EXPECT_EQ(occurrences(log, "alike\n"), 3) << log;
  }
}

TEST(Stalls, NameTheRanksThatHaveNotCome) {
  constexpr int ranks = 40;
  for (const int per_node : {1, 8, ranks}) {
    const simulation::Setup setup{.nodes = place(ranks, per_node, Placement::blocks),
                                  .settings = {.stall_warning = 1s}};
    const std::string log = log_of(setup, [](Cluster& cluster, Cluster::Member& member) {
      const Team& world = member.world();
      const auto come_late = [&] {
        member.meet();
        cluster.scheduler.sleep(world.rank() == 3 || world.rank() == 17 ? 1500ms : 0ms);
      };
      come_late();
      world.barrier();
      come_late();
      (void)world.allreduce(sum, 1);
      come_late();
      auto window = Window<Word>::allocate(world, 1);
      come_late();
      window.fence();
      come_late();
      window.free();
    });
    EXPECT_EQ(occurrences(log, "waits for ranks 3, 17, which have not come\n"), 5 * (ranks - 2))
        << log;
  }
}

} // namespace
} // namespace farside::simulation
