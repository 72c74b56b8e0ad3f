// Revocations whose news is slower than their effects. The jitter lets messages overtake it.

#include "program.hpp"

#include "core/text.hpp"

#include <array>
#include <stdexcept>
#include <thread>

namespace farside::simulation {
namespace {

using namespace std::chrono_literals;

constexpr int revoker = 1;
constexpr int neighbor = 2;
constexpr Time jitter = 2ms;

struct UntilRevoked {
  void operator()(Site<Word>& site) const {
    for (;; std::this_thread::sleep_for(50us)) {
      site.flush();
    }
  }
};

struct Use {
  const char* name;
  void (*of)(const Window<Word>& window, int target);
  Offload offload = Offload::none;
  Time head_start{}; ///< before the revocation

  [[noreturn]] void repeat(const Window<Word>& window, int target) const {
    for (;; std::this_thread::sleep_for(10us)) {
      of(window, target);
      window.flush(target);
    }
  }
  friend void PrintTo(const Use& use, std::ostream* out) { *out << use.name; }
};

constexpr std::array uses{
    Use{"put",
        [](const auto& window, int target) {
          window.put(1, {target, 0});
        }},
    Use{"get",
        [](const auto& window, int target) {
          (void)window.get({target, 0});
        }},
    Use{"request",
        [](const auto& window, int target) {
          static constexpr std::array<Word, 1> one{1};
          window.put_async(one, {target, 0}).wait();
        }},
    Use{"signal", [](const auto& window, int target) { window.signal(target, {}); }},
    Use{"wait", [](const auto& window, int /*target*/) { window.wait_signal({}); }},
    Use{"lock", [](const auto& window, int target) { (void)window.lock(target); }},
    Use{"key",
        [](const auto& window, int target) {
          (void)window.fetch(sum, 1, {target, 0});
        },
        Offload::atomics},
    Use{"function", [](const auto& window, int target) { window.call(target, UntilRevoked{}); },
        Offload::none, 3 * jitter}};

Window<Word> window_for_every_use(const Team& team) {
  return Window<Word>::allocate(team, 1, {.favors_single_atomics = true, .functions = true});
}

class Revocations : public testing::TestWithParam<Use> {};

// A rank of a large team frees a revoked window before all have heard. One that it then refuses
// must learn who has revoked, or its own unwinding would revoke in its own name.
TEST_P(Revocations, NameTheRevoker) {
  constexpr int ranks = 18;
  const Use use = GetParam();
  for (std::uint64_t seed = 0; seed != 6; ++seed) {
    const simulation::Setup setup{.seed = seed,
                                  .nodes = place(ranks, 1, Placement::blocks),
                                  .fabric = {.offload = use.offload, .jitter = jitter}};
    const std::string log = log_of(setup, [&](Cluster& cluster, Cluster::Member& member) {
      try {
        const auto window = window_for_every_use(member.world());
        member.meet();
        if (member.world().rank() == revoker) {
          cluster.scheduler.sleep(use.head_start);
          throw std::logic_error{"a bug in the program"};
        }
        use.repeat(window, seed % 2 == 0 ? revoker : revoker + 1);
      } catch (const std::exception& error) {
        print_line({error.what()});
      }
      vanish(cluster, member);
    });
    EXPECT_EQ(occurrences(log, "was revoked by rank 1\n"), ranks - 1) << log;
  }
}

TEST_P(Revocations, EndTheUseOfEveryBufferBeforeTheyAreThrown) {
  constexpr int laggard = 2;
  const Use use = GetParam();
  for (std::uint64_t seed = 0; seed != 12; ++seed) {
    const simulation::Setup setup{.seed = seed, .nodes = {0, 1, 2}, .fabric = {.jitter = jitter}};
    const std::string log = log_of(setup, [&](Cluster& cluster, Cluster::Member& member) {
      const auto window = window_for_every_use(member.world());
      const int rank = member.world().rank();
      window.local()[0] = 7;
      member.meet();
      std::array<Word, 1> buffer{};
      if (rank == revoker) {
        cluster.scheduler.sleep(4 * jitter);
        window.revoke();
      } else if (rank == 0) {
        try {
          cluster.scheduler.stop(laggard, 500ms);
          window.get(buffer, {laggard, 0});
          use.repeat(window, revoker);
        } catch (const Error& error) {
          buffer = {};
          cluster.scheduler.sleep(1s);
          print_line({text(error.what(), ", and the buffer holds ", buffer[0])});
        }
      }
      vanish(cluster, member);
    });
    EXPECT_EQ(occurrences(log, "revoked by rank 1, and the buffer holds 0\n"), 1) << log;
  }
}

INSTANTIATE_TEST_SUITE_P(, Revocations, testing::ValuesIn(uses), testing::PrintToStringParamName());

TEST(RevocationsByANeighbour, ReachTheCallerOfAFunctionThatTheyCutShort) {
  for (std::uint64_t seed = 0; seed != 100; ++seed) {
    const simulation::Setup setup{.seed = seed, .nodes = {0, 1, 1}, .fabric = {.jitter = jitter}};
    const std::string log = log_of(setup, [](Cluster& cluster, Cluster::Member& member) {
      const auto window = window_for_every_use(member.world());
      member.meet();
      try {
        if (member.world().rank() == 0) {
          window.call(neighbor, UntilRevoked{});
          window.flush();
        } else if (member.world().rank() == revoker) {
          cluster.scheduler.sleep(4 * jitter);
          window.revoke();
        }
      } catch (const Error& error) {
        print_line({text(error.code() == ErrorCode::revoked ? "revoked by " : "", error.rank())});
      }
      vanish(cluster, member);
    });
    EXPECT_EQ(occurrences(log, "revoked by 1\n"), 1) << log;
  }
}

TEST(RevocationsByANeighbour, LetNoSignalVouchForRefusedData) {
  for (std::uint64_t seed = 0; seed != 200; ++seed) {
    const simulation::Setup setup{.seed = seed,
                                  .nodes = {0, 1, 1},
                                  .fabric = {.offload = Offload::atomics, .jitter = jitter}};
    const std::string log = log_of(setup, [](Cluster& cluster, Cluster::Member& member) {
      const auto window = Window<Word>::allocate(member.world(), 1);
      const int rank = member.world().rank();
      member.meet();
      if (rank == revoker) {
        cluster.scheduler.sleep(8 * jitter);
        window.revoke();
      }
      try {
        for (Word round = 1;; ++round) {
          if (rank == 0) {
            window.accumulate(sum, 1, {neighbor, 0}); // in a batch, and the signal by the card
            window.signal(neighbor, {});
          } else if (window.wait_signal({.value = round}); window.local()[0] < round) {
            condemn("a signal has come without its data");
          }
        }
      } catch (const Error& error) {
        print_line({error.what()});
      }
      vanish(cluster, member);
    });
    EXPECT_EQ(occurrences(log, "was revoked by rank 1\n"), 3) << log;
  }
}

TEST(RevocationsByANeighbour, KeepItsMemoryRegisteredForWhatIsOnTheCard) {
  for (const Time delay : {1000us, 1050us, 1100us, 1150us}) {
    const simulation::Setup setup{.nodes = {0, 0, 1},
                                  .settings = {.small_team = 1},
                                  .fabric = {.offload = Offload::atomics, .latency = 100us}};
    const std::string log = log_of(setup, [&](Cluster& cluster, Cluster::Member& member) {
      try {
        const auto window = Window<Word>::allocate(member.world(), 1);
        member.meet();
        if (member.world().rank() == revoker) {
          cluster.scheduler.sleep(delay);
          throw std::logic_error{"a bug in the program"};
        }
        while (member.world().rank() == 0) {
          window.signal(revoker, {}); // through this rank's own card
        }
        window.fence();
      } catch (const std::exception& error) {
        print_line({error.what()});
      }
      auto next = Window<Word>::allocate(member.world(), 1);
      next.signal(revoker, {});
      next.free();
      print_line({"goes on"});
      vanish(cluster, member);
    });
    EXPECT_EQ(occurrences(log, "was revoked by rank 1\n"), 2) << log;
    EXPECT_EQ(occurrences(log, "goes on\n"), 3) << log;
  }
}

TEST(RevokedHeaps, KeepTheirTeamInStep) {
  for (const bool deallocates : {true, false}) {
    const simulation::Setup setup{.nodes = {0, 1, 2}, .fabric = {.latency = 100us}};
    const std::string log = log_of(setup, [&](Cluster& cluster, Cluster::Member& member) {
      const Team& world = member.world();
      const Heap heap{world, 4096};
      const auto words = heap.allocate_symmetric<Word>(2);
      member.meet();
      if (world.rank() == revoker) {
        heap.revoke();
      }
      try {
        deallocates ? heap.deallocate_symmetric(words)
                    : heap.allreduce(world, Op::sum, ElementType::uint64, 0, 8, 8);
      } catch (const Error& error) {
        print_line({text(world.rank(), " has heard of ", error.rank())});
      }
      world.barrier();
      vanish(cluster, member);
    });
    EXPECT_EQ(occurrences(log, "1 has heard of 1\n"), 1) << log;
  }
}

} // namespace
} // namespace farside::simulation
