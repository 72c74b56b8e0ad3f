#pragma once

// Where a process listens for watchers from other hosts.

#include "core/bytes.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <string>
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

/// Of the interfaces that are up, or only of `interface` if that is not empty. An interface's IPv6
/// addresses count only if it has no IPv4 address, and link-local ones never.
std::vector<IpAddress> own_addresses(const std::string& interface = {});

struct Card {
  std::string network_stack; ///< equal for processes that share their addresses
  std::uint64_t token = 0;
  std::uint16_t port = 0;
  std::vector<IpAddress> addresses;

  [[nodiscard]] Bytes pack() const;
  static Card unpack(ByteSpan packed);
};

std::string own_network_stack();

/// The addresses of `card` that may lead from here to its owner. One that this host has too, as
/// hosts with a container bridge do, would lead back here.
std::vector<IpAddress> routes_to(const Card& card);

} // namespace farside::transport::watchdog
