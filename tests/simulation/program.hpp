#pragma once

// For tests that write their own program for the simulator.

#include "cluster.hpp"

#include "support/occurrences.hpp"

#include <gtest/gtest.h>

namespace farside::simulation {

using test::occurrences;

/// Runs `program` on every rank, and returns what they have printed.
inline std::string log_of(const Setup& setup,
                          const std::function<void(Cluster&, Cluster::Member&)>& program) {
  std::string log;
  const auto work = [&] {
    Cluster cluster{setup};
    cluster.run(
        [&] {
          Cluster::Member member{cluster};
          member.meet();
          program(cluster, member);
          member.meet();
        },
        std::chrono::minutes{1});
    return Bytes{};
  };
  EXPECT_TRUE(isolate(work, log)) << log;
  return log;
}

/// Ends all ranks without freeing anything.
inline void vanish(Cluster& cluster, Cluster::Member& member) {
  member.meet();
  cluster.kill(member.world().rank(), false);
  cluster.scheduler.doze(never);
}

} // namespace farside::simulation
