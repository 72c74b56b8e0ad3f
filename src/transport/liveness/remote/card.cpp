#include "transport/liveness/remote/card.hpp"

#include "core/os/proc.hpp"
#include "core/text.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <optional>
#include <set>

namespace farside::transport::watchdog {
namespace {

std::optional<IpAddress> usable_address(const ifaddrs& entry, sa_family_t family) {
  if (entry.ifa_addr == nullptr || entry.ifa_addr->sa_family != family ||
      (entry.ifa_flags & IFF_UP) == 0) {
    return std::nullopt;
  }
  IpAddress address{.family = family};
  if (family == AF_INET) {
    const in_addr& ipv4 = reinterpret_cast<const sockaddr_in*>(entry.ifa_addr)->sin_addr;
    std::memcpy(address.bytes.data(), &ipv4, sizeof ipv4);
    return address;
  }
  const auto& ipv6 = *reinterpret_cast<const sockaddr_in6*>(entry.ifa_addr);
  std::memcpy(address.bytes.data(), &ipv6.sin6_addr, sizeof ipv6.sin6_addr);
  return ipv6.sin6_scope_id == 0 ? std::optional{address} : std::nullopt;
}

} // namespace

bool IpAddress::is_loopback() const noexcept {
  return family == AF_INET ? bytes[0] == IN_LOOPBACKNET
                           : std::memcmp(bytes.data(), &in6addr_loopback, bytes.size()) == 0;
}

std::string IpAddress::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> name{};
  ::inet_ntop(family, bytes.data(), name.data(), name.size());
  return name.data();
}

SocketAddress::SocketAddress(const IpAddress& address, std::uint16_t port) noexcept {
  if (address.family == AF_INET) {
    ipv4_ = {};
    ipv4_.sin_family = AF_INET;
    ipv4_.sin_port = htons(port);
    std::memcpy(&ipv4_.sin_addr, address.bytes.data(), sizeof ipv4_.sin_addr);
  } else {
    ipv6_.sin6_family = AF_INET6;
    ipv6_.sin6_port = htons(port);
    std::memcpy(&ipv6_.sin6_addr, address.bytes.data(), sizeof ipv6_.sin6_addr);
  }
}

SocketAddress::SocketAddress(int socket) {
  socklen_t room = sizeof ipv6_;
  if (::getsockname(socket, &any_, &room) != 0) {
    fail(ErrorCode::system, "cannot learn a socket's port: ", errno_text(errno));
  }
}

socklen_t SocketAddress::size() const noexcept {
  return any_.sa_family == AF_INET ? sizeof ipv4_ : sizeof ipv6_;
}

std::uint16_t SocketAddress::port() const noexcept {
  return ntohs(any_.sa_family == AF_INET ? ipv4_.sin_port : ipv6_.sin6_port);
}

std::vector<std::pair<std::string, IpAddress>> own_interfaces() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) {
    fail(ErrorCode::system, "cannot list the network interfaces: ", errno_text(errno));
  }
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner{first, ::freeifaddrs};
  std::vector<std::pair<std::string, IpAddress>> found;
  std::set<std::string_view> with_ipv4;
  for (const sa_family_t family : std::array<sa_family_t, 2>{AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      const auto address = usable_address(*entry, family);
      if (!address) {
        continue;
      }
      if (family == AF_INET) {
        with_ipv4.insert(entry->ifa_name);
      }
      if (family == AF_INET || !with_ipv4.contains(entry->ifa_name)) {
        found.emplace_back(entry->ifa_name, *address);
      }
    }
  }
  return found;
}

std::vector<IpAddress> own_addresses(const std::string& interface) {
  std::vector<IpAddress> addresses;
  for (const auto& [name, address] : own_interfaces()) {
    if (interface.empty() || interface == name) {
      addresses.push_back(address);
    }
  }
  return addresses;
}

Bytes Card::pack() const {
  ByteWriter writer;
  writer.string(network_stack).value(token).value(port).value(note_port);
  for (const IpAddress& address : addresses) {
    writer.value(address);
  }
  return writer.take();
}

Card Card::unpack(ByteSpan packed) {
  ByteReader reader{packed};
  Card card{reader.string(),
            reader.value<std::uint64_t>(),
            reader.value<std::uint16_t>(),
            reader.value<std::uint16_t>(),
            {}};
  while (!reader.empty()) {
    card.addresses.push_back(reader.value<IpAddress>());
  }
  return card;
}

Site Site::here() {
  std::vector<IpAddress> addresses = own_addresses();
  struct stat status {};
  (void)::stat("/proc/thread-self/ns/net", &status);
  return {text(read_text("/proc/sys/kernel/random/boot_id"), status.st_ino), std::move(addresses)};
}

bool Site::is_led_back_by(const IpAddress& address) const noexcept {
  return address.is_loopback() ||
         std::find(addresses.begin(), addresses.end(), address) != addresses.end();
}

std::vector<IpAddress> routes_to(const Card& card, const Site& here) {
  std::vector<IpAddress> routes = card.addresses;
  if (card.network_stack == here.network_stack) {
    std::partition(routes.begin(), routes.end(),
                   [](const IpAddress& address) { return address.is_loopback(); });
    routes.resize(std::min<std::size_t>(routes.size(), 1));
    return routes;
  }
  std::erase_if(routes, [&](const IpAddress& address) { return here.is_led_back_by(address); });
  return routes;
}

} // namespace farside::transport::watchdog
