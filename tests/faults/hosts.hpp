#pragma once

// What tests do to the hosts of scripts/test-hosts, and only to those.

#include "support/checks.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <thread>

namespace farside::test {

using Clock = std::chrono::steady_clock;
using std::this_thread::sleep_for;

/// The shortest peer timeout that there is.
inline constexpr auto timeout = 2s;

/// Counts from 1. Ends a process that is anywhere else, before it can change a real network.
inline int my_host() {
  static const int number = [] {
    for (int host = 1; host < 100; ++host) {
      std::error_code absent;
      if (std::filesystem::equivalent("/proc/self/ns/net", "/run/netns/host" + std::to_string(host),
                                      absent)) {
        return std::getenv("TEST_HOSTS") != nullptr ? host : 0;
      }
    }
    return 0;
  }();
  if (number == 0) {
    (void)std::fputs("this test runs only under scripts/test-hosts\n", stdout);
    std::_Exit(EXIT_FAILURE);
  }
  return number;
}

inline std::string address_of_host(int host) { return "10.213.0." + std::to_string(host); }

inline void on_my_host(const std::string& commands) {
  my_host();
  EXPECT_EQ(std::system(("set -e; " + commands).c_str()), 0) << commands;
}

/// Hosts `first` to `last`, all at one moment.
inline void cut(int first, int last) {
  on_my_host("\"$TEST_HOSTS\" --cut $(seq " + std::to_string(first) + " " + std::to_string(last) +
             ")");
}
inline void mend(int first, int last) {
  on_my_host("\"$TEST_HOSTS\" --mend $(seq " + std::to_string(first) + " " + std::to_string(last) +
             ")");
}

inline void on_host(int host, const std::string& command) {
  on_my_host("ip netns exec host" + std::to_string(host) + " " + command);
}

/// Adds an nftables rule for the packets that come to `host`.
inline void filter(const std::string& rule, int host = my_host()) {
  on_host(host, "nft 'add table inet test; add chain inet test in { type filter hook input "
                "priority 0; }; add rule inet test in " +
                    rule + "'");
}
inline void stop_filtering(int host = my_host()) { on_host(host, "nft flush ruleset"); }

/// The ports on which this process takes connections or datagrams, by descriptor.
inline std::map<int, int> open_ports(int type) {
  std::map<int, int> ports;
  for (int fd = 0; fd < 1024; ++fd) {
    const auto option = [fd](int name) {
      int value = -1;
      socklen_t size = sizeof value;
      getsockopt(fd, SOL_SOCKET, name, &value, &size);
      return value;
    };
    sockaddr_in6 address{};
    socklen_t size = sizeof address;
    if (option(SO_TYPE) == type && (type == SOCK_DGRAM || option(SO_ACCEPTCONN) == 1) &&
        getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size) == 0 &&
        (address.sin6_family == AF_INET || address.sin6_family == AF_INET6)) {
      ports[fd] = ntohs(address.sin6_port);
    }
  }
  return ports;
}

/// A runtime, and the ports that it has opened.
class Job {
public:
  explicit Job(const Settings& settings) : runtime{MPI_COMM_WORLD, settings} {
    EXPECT_TRUE(runtime.network().starts_with(expected_network())) << runtime.network();
    // The watchdog opens its two sockets one after the other.
    const auto [note_fd, note] = *open_ports(SOCK_DGRAM).rbegin();
    std::map<int, int> ports = open_ports(SOCK_STREAM);
    std::erase_if(ports, [&](const auto& entry) { return before_.contains(entry.first); });
    const auto watchdog = std::prev(ports.lower_bound(note_fd));
    watchdog_ports = "{ " + std::to_string(note) + ", " + std::to_string(watchdog->second) + " }";
    ports.erase(watchdog);
    EXPECT_EQ(ports.size(), 1U);
    backend_port = ports.begin()->second;
  }

private:
  const std::map<int, int> before_ = open_ports(SOCK_STREAM);

public:
  Runtime runtime;
  const Team world = runtime.world();
  std::string watchdog_ports; ///< as nftables writes a set
  int backend_port = 0;
};

/// Ends this rank without a word to the others.
[[noreturn]] inline void vanish() {
  (void)std::fflush(stdout);
  std::_Exit(testing::Test::HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
}

} // namespace farside::test
