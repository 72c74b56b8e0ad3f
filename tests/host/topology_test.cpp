#include "processes.hpp"

#include "bootstrap/topology.hpp"
#include "memory/shared_memory.hpp"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>

namespace farside::test {
namespace {

using Names = std::vector<std::string>;

/// hwloc reads the variable, and farside keeps what it loaded, so each takes a new process.
void on_machine(const char* variable, const std::string& value, const std::function<void()>& work) {
  in_child([&] {
    setenv(variable, value.c_str(), 1);
    work();
  });
}

TEST(Topology, ListsTheNearestNicFirstAndRdmaBeforeEthernet) {
  on_machine("HWLOC_XMLFILE", TWO_SOCKETS_XML, [] {
    const LocalityInfo first = bootstrap::locality_of(std::array{1U});
    EXPECT_EQ(first.numa_node, 0);
    EXPECT_EQ(first.numa_nodes, 2);
    EXPECT_EQ(first.cores, 4);
    EXPECT_EQ(first.nics, (Names{"mlx5_0", "eth0", "mlx5_1"}));

    const LocalityInfo second = bootstrap::locality_of(std::array{2U, 3U});
    EXPECT_EQ(second.numa_node, 1);
    EXPECT_EQ(second.nics, (Names{"mlx5_1", "mlx5_0", "eth0"}));

    const LocalityInfo both = bootstrap::locality_of(std::array{1U, 2U});
    EXPECT_EQ(both.numa_node, -1);
    EXPECT_EQ(both.nics, (Names{"mlx5_0", "mlx5_1", "eth0"}));
    EXPECT_EQ(bootstrap::numa_node(), -1);
  });
}

TEST(Topology, FollowsTheBindingOfTheProcess) {
  const int cpu = sched_getcpu();
  on_machine("HWLOC_SYNTHETIC", text("numa:", cpu + 2, " pu:1"), [cpu] {
    setenv("HWLOC_THISSYSTEM", "1", 1);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(std::size_t(cpu), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(bootstrap::numa_node(), cpu);
    EXPECT_EQ(locality().numa_node, cpu);
  });
}

TEST(Topology, PlacesOnlyWholePagesAndAsAPreference) {
  on_machine("HWLOC_SYNTHETIC", "numa:1 pu:1024", [] {
    setenv("HWLOC_THISSYSTEM", "1", 1);
    const Mapping memory{create_shared_file("test", 3 * page_size()), 0, 3 * page_size()};
    bootstrap::place_here({memory.data() + 1, memory.size() - 2});
    std::array<int, 3> policies{};
    for (std::size_t page = 0; page < policies.size(); ++page) {
      if (syscall(SYS_get_mempolicy, &policies[page], nullptr, 0UL,
                  memory.data() + page * page_size(), MPOL_F_ADDR) != 0) {
        GTEST_SKIP() << "this kernel has no memory policies: " << errno_text(errno);
      }
    }
    EXPECT_EQ(policies[0], MPOL_DEFAULT);
    EXPECT_TRUE(policies[1] == MPOL_PREFERRED || policies[1] == MPOL_PREFERRED_MANY) << policies[1];
    EXPECT_EQ(policies[2], MPOL_DEFAULT);
  });
}

TEST(Topology, TheShortCutAgreesWithHwlocOnThisMachine) {
  in_child([] { EXPECT_EQ(bootstrap::numa_node(), locality().numa_node); });
}

} // namespace
} // namespace farside::test
