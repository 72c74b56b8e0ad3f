#include "processes.hpp"

#include "bootstrap/topology.hpp"
#include "memory/shared_memory.hpp"
#include "transport/device_choice.hpp"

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
  on_machine("HWLOC_XMLFILE", TOPOLOGIES "two_sockets.xml", [] {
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

using transport::Device;

/// As libfabric describes the cards of four_cards.xml. hwloc knows none by these names.
std::vector<Device> slingshot() {
  return {{{"cxi0"}, "0000:11:00.0", "cxi"},
          {{"cxi1"}, "0000:21:00.0", "cxi"},
          {{"cxi2"}, "0000:81:00.0", "cxi"},
          {{"cxi3"}, "0000:91:00.0", "cxi"}};
}

/// What four ranks take that may all run on `cpus`.
Names taken(const std::vector<Device>& devices, const std::vector<unsigned>& cpus) {
  Names names;
  for (std::size_t turn = 0; turn < 4; ++turn) {
    const transport::NetworkConfig config{{}, bootstrap::nics_of(cpus), {4, turn}};
    names.push_back(devices[transport::nearest_device(devices, config)].names.front());
  }
  return names;
}

TEST(Topology, RanksTakeTurnsAmongTheNearestCardsByPciAddress) {
  on_machine("HWLOC_XMLFILE", TOPOLOGIES "four_cards.xml", [] {
    EXPECT_EQ(taken(slingshot(), {1}), (Names{"cxi0", "cxi1", "cxi0", "cxi1"}));
    EXPECT_EQ(taken(slingshot(), {2, 3}), (Names{"cxi2", "cxi3", "cxi2", "cxi3"}));
    EXPECT_EQ(taken(slingshot(), {0, 1, 2, 3}), (Names{"cxi0", "cxi1", "cxi2", "cxi3"}));

    std::vector<Device> far = slingshot();
    far.resize(2);
    EXPECT_EQ(taken(far, {3}), (Names{"cxi0", "cxi1", "cxi0", "cxi1"}));
  });
}

TEST(Topology, RanksShareOutOnlyCardsOfOneNetworkAndEachOnce) {
  on_machine("HWLOC_XMLFILE", TOPOLOGIES "four_cards.xml", [] {
    std::vector<Device> devices = slingshot();
    devices[1].network = "storage";
    devices.push_back({{"cxi0 again"}, "0000:11:00.0", "cxi"});
    devices.push_back({{"unknown to hwloc"}, "0000:ff:00.0", "cxi"});
    EXPECT_EQ(taken(devices, {0, 1, 2, 3}), (Names{"cxi0", "cxi2", "cxi3", "cxi0"}));
    // Nothing says whether IP interfaces lead to the same hosts.
    const std::vector<Device> interfaces{
        {{"hsn2"}, "", ""}, {{"hsn0"}, "", ""}, {{"hsn1"}, "", ""}};
    EXPECT_EQ(taken(interfaces, {0}), Names(4, "hsn0"));
    EXPECT_EQ(taken(interfaces, {2}), Names(4, "hsn2"));
  });
}

TEST(Topology, AnInterfaceNamesTheDeviceOnItsCard) {
  on_machine("HWLOC_XMLFILE", TOPOLOGIES "four_cards.xml", [] {
    const std::vector<bootstrap::Nic> nics = bootstrap::nics_of(std::array{0U});
    EXPECT_EQ(nics.size(), 6U);
    EXPECT_TRUE(slingshot()[0].shares_card_with("hsn0", nics));
    EXPECT_FALSE(slingshot()[1].shares_card_with("hsn0", nics));
    const Device without_address{{"mlx5_0:1", "mlx5_0"}, "", ""};
    EXPECT_TRUE(without_address.shares_card_with("ib0", nics));
    EXPECT_FALSE(without_address.shares_card_with("eth0", nics));
  });
}

TEST(Topology, KnowsTheNumaNodeOfAnotherRank) {
  on_machine("HWLOC_XMLFILE", TOPOLOGIES "four_cards.xml", [] {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(3, &cpus);
    EXPECT_EQ(bootstrap::numa_node_of(cpus), 1);
    CPU_SET(0, &cpus);
    EXPECT_EQ(bootstrap::numa_node_of(cpus), -1);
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
