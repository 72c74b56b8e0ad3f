#pragma once

// Which of UCX's transports and devices farside uses.

#include "transport/backend.hpp"

#include <ucp/api/ucp.h>

#include <span>
#include <string>
#include <vector>

namespace farside::transport::ucx {

/// One transport on one device: "tcp" on "eth0", or "rc_mlx5" on "mlx5_0:1".
struct Resource {
  std::string transport;
  std::string device;

  [[nodiscard]] bool is_tcp() const noexcept { return transport == "tcp"; }
  /// A device that is driven from user space is named with its port.
  [[nodiscard]] bool is_rdma() const noexcept {
    return !is_tcp() && device.find(':') != std::string::npos;
  }
  /// Over datagrams, such as "ud_verbs", UCX emulates puts and gets with messages.
  [[nodiscard]] bool serves_transfers() const noexcept {
    return is_rdma() && (transport.starts_with("rc") || transport.starts_with("dc"));
  }
  [[nodiscard]] bool is_network() const noexcept { return is_tcp() || is_rdma(); }
};

std::vector<Resource> resources_of(ucp_context_h context);

/// The device that the settings name; otherwise the nearest, RDMA before tcp and loopback last.
/// Empty if none is named and there is none. Throws `transport` if UCX lacks the one named.
std::string choose_device(std::span<const Resource> resources, const NetworkConfig& config);

} // namespace farside::transport::ucx
