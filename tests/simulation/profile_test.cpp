// The profile of a job that is too large to launch here.

#include "cluster.hpp"

#include "profile/format.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

namespace farside::simulation {
namespace {

/// TEST_PROFILE_RANKS changes its size, and keeps the file.
TEST(LargeProfile, HasEveryRankAndOperation) {
  const char* const wish = std::getenv("TEST_PROFILE_RANKS");
  const int ranks = wish != nullptr ? std::stoi(wish) : 300;
  const std::string file = text(testing::TempDir(), "farside-", ranks, "-", ::getpid(), ".profile");
  const auto work = [&] {
    Cluster cluster{
        {.nodes = place(ranks, 4, Placement::round_robin), .settings = {.profile = file}}};
    cluster.run(
        [&] {
          Cluster::Member member{cluster};
          const int rank = member.world().rank();
          auto window = Window<std::uint64_t>::allocate(member.world(), 2, {.name = "ring"});
          window.put(1, {(rank + 1) % ranks, 0});
          window.put(1, {(rank + ranks / 4) % ranks, 1}); // on the same node
          window.fence();
          window.free();
          member.shutdown();
        },
        std::chrono::seconds{60});
    return Bytes{};
  };
  std::string log;
  ASSERT_TRUE(isolate(work, log)) << log;
  std::ostringstream lines;
  lines << std::ifstream{file}.rdbuf();
  if (wish == nullptr) {
    (void)std::remove(file.c_str());
  }

  const profile::Profile whole = profile::from_text(lines.str());
  const auto count = static_cast<profile::Count>(ranks);
  EXPECT_EQ(whole.all_ranks().ranks, count);
  EXPECT_EQ(whole.windows.at("window 'ring'").direct.total().operations, count);
  EXPECT_EQ(whole.windows.at("window 'ring'").sent.total().operations, count);
  for (const auto& [index, row] : whole.rows) {
    EXPECT_EQ(row.served.operations, 2 * row.ranks) << index;
  }
  EXPECT_EQ(whole.cells.at({0, count / 4 / whole.ranks_per_cell()}).operations,
            whole.ranks_per_cell() - count / 4 % whole.ranks_per_cell());
}

} // namespace
} // namespace farside::simulation
