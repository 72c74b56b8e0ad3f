#pragma once

// Where a process listens for watchers from other hosts.

#include "core/bytes.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace farside::transport::watchdog {

struct IpAddress {
  sa_family_t family = AF_INET;
  std::array<std::uint8_t, 16> bytes{}; ///< IPv4 uses the first four; all zeros is any address

  [[nodiscard]] bool is_loopback() const noexcept;
  [[nodiscard]] std::string to_string() const;
  friend bool operator==(const IpAddress&, const IpAddress&) = default;
};

/// An address and a port, as the socket calls take them.
class SocketAddress {
public:
  SocketAddress(const IpAddress& address, std::uint16_t port) noexcept;
  /// The one that a socket is bound to.
  explicit SocketAddress(int socket);

  [[nodiscard]] const sockaddr* get() const noexcept { return &any_; }
  [[nodiscard]] socklen_t size() const noexcept;
  [[nodiscard]] std::uint16_t port() const noexcept;

private:
  union {
    sockaddr_in6 ipv6_{};
    sockaddr_in ipv4_;
    sockaddr any_;
  };
};

/// The name and address of each interface that is up, once for each address. An interface's IPv6
/// addresses count only if it has no IPv4 address, and link-local ones never.
std::vector<std::pair<std::string, IpAddress>> own_interfaces();
/// Their addresses, or only those of `interface` if that is not empty.
std::vector<IpAddress> own_addresses(const std::string& interface = {});

struct Card {
  std::string network_stack; ///< equal for processes that share their addresses
  std::uint64_t token = 0;
  std::uint16_t port = 0;
  std::uint16_t note_port = 0; ///< for datagrams
  std::vector<IpAddress> addresses;

  [[nodiscard]] Bytes pack() const;
  static Card unpack(ByteSpan packed);
};

/// Where this process is. Finding that out takes descriptors.
struct Site {
  static Site here();
  /// Whether another host's `address` would lead back here, as that of a container bridge does.
  [[nodiscard]] bool is_led_back_by(const IpAddress& address) const noexcept;

  std::string network_stack;
  std::vector<IpAddress> addresses;
};

/// The addresses of `card` that may lead from here to its owner.
std::vector<IpAddress> routes_to(const Card& card, const Site& here = Site::here());

} // namespace farside::transport::watchdog
