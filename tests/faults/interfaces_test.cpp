// Hosts with several interfaces, of which only one joins them. Part of network_test.

#include "faults/hosts.hpp"

namespace farside::test {
namespace {

/// Nothing pins farside or its back end to an interface. Every host has a container bridge, and a
/// network of its own that leads nowhere, and both come before eth0.
class Interfaces : public testing::Test {
protected:
  static void SetUpTestSuite() {
    my_host();
    for (const char* name :
         {"FARSIDE_INTERFACE", "UCX_NET_DEVICES", "FI_TCP_IFACE", "FI_NET_IFACE"}) {
      unsetenv(name);
    }
  }
  static void add(const std::string& name, const std::string& address) {
    on_my_host("ip link add name " + name + " type veth peer name " + name +
               "-end; ip address add " + address + " dev " + name + "; ip link set " + name +
               " up; ip link set " + name + "-end up; until ip link show " + name +
               " | grep -q 'state UP'; do sleep 0.05; done");
  }
  void SetUp() override {
    add("docker0", "172.17.0.1/16");
    add("an-island", "192.168.7." + std::to_string(my_host()) + "/24");
    mpi_barrier();
  }
  void TearDown() override {
    on_my_host("ip link delete docker0; ip link delete an-island; nft flush ruleset");
  }

  static void expect_traffic_on_eth0() {
    const Runtime runtime{MPI_COMM_WORLD, {.peer_timeout = timeout}};
    EXPECT_TRUE(runtime.network().starts_with(expected_network())) << runtime.network();
    EXPECT_TRUE(contains(runtime.network(), {"eth0"}));
    const auto window = Window<Word>::allocate(runtime.world(), 1);
    window.accumulate(sum, 1, {next_rank(), 0});
    window.fence();
    EXPECT_EQ(window.local()[0], 1U);
  }
};

TEST_F(Interfaces, AreChosenToReachTheOtherHosts) { expect_traffic_on_eth0(); }

TEST_F(Interfaces, ThatReachNobodyFailCreationOnAllRanks) {
  filter("tcp flags syn / syn,ack drop"); // MPI has its connections already
  mpi_barrier();
  EXPECT_TRUE(all_blame(0, ErrorCode::transport,
                        [] {
                          const Runtime runtime{MPI_COMM_WORLD, {.peer_timeout = timeout}};
                        },
                        {"eth0 10.213.0.1", "eth0 10.213.0.2", "docker0 172.17.0.1"}));
  stop_filtering();
  mpi_barrier();
  expect_traffic_on_eth0();
}

TEST_F(Interfaces, ThatTheUserNamesAreNotReplaced) {
  EXPECT_TRUE(all_blame(
      0, ErrorCode::transport,
      [] {
        const Runtime runtime{MPI_COMM_WORLD, {.interface = "docker0", .peer_timeout = timeout}};
      },
      {"on its interface docker0", "172.17.0.1"}));
}

} // namespace
} // namespace farside::test
