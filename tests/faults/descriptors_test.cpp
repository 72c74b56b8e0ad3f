// A rank that has no descriptor left for a connection. Part of network_test.

#include "faults/hosts.hpp"

#include <sys/resource.h>

namespace farside::test {
namespace {

/// Making a window connects ranks that are a power of two apart, and so not ranks 0 and 3 of 8.
class NoDescriptor : public testing::TestWithParam<int> {};

TEST_P(NoDescriptor, AtFirstContactIsANamedErrorOrNone) {
  Job job{{.peer_timeout = timeout}};
  auto window = Window<Word>::allocate(job.world, 1);
  const std::vector<int> pids = job.world.allgather(getpid());
  window.fence();
  my_host();
  end_mpi();
  sleep_for(500ms);
  if (my_rank() == GetParam()) {
    const rlimit none{0, 0};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  }
  if (my_rank() != 0) {
    spin_until([&] { return sleep_for(20ms), kill(pids[0], 0) != 0; });
    vanish();
  }
  spin_until([&] {
    rlimit limit{};
    return prlimit(pids[as_size(GetParam())], RLIMIT_NOFILE, nullptr, &limit) == 0 &&
           limit.rlim_cur == 0;
  });
  sleep_for(300ms);
  const auto error = error_of([&] { window.fetch(sum, 1, {3, 0}); });
  ASSERT_TRUE(error) << "the ranks had a connection already";
  EXPECT_EQ(error->code(), ErrorCode::peer_failed);
  EXPECT_TRUE(contains(error->what(), {"rank 3 cannot be reached"}));
  if (expected_network() != "ucx" || GetParam() == 0) { // a UCX target prints the cause itself
    EXPECT_TRUE(contains(error->what(), {"no free descriptor"}));
  }
  vanish();
}
INSTANTIATE_TEST_SUITE_P(, NoDescriptor, testing::Values(3, 0), [](const auto& rank) {
  return std::string{rank.param == 0 ? "Origin" : "Target"};
});

} // namespace
} // namespace farside::test
