#include "transport/liveness/remote/reach.hpp"

#include "core/text.hpp"

#include <poll.h>

#include <algorithm>
#include <chrono>

namespace farside::transport::watchdog {

Beacon Beacon::at(const ListeningSocket& listening) {
  Beacon beacon{listening.card.network_stack, listening.card.port, {}};
  for (auto& [name, address] : own_interfaces()) {
    const auto is_same = [&own = name](const Interface& other) { return other.name == own; };
    const std::vector<IpAddress>& open = listening.card.addresses;
    if (std::find(open.begin(), open.end(), address) != open.end() &&
        std::none_of(beacon.interfaces.begin(), beacon.interfaces.end(), is_same)) {
      beacon.interfaces.push_back({std::move(name), address});
    }
  }
  return beacon;
}

Beacon Beacon::unpack(ByteSpan packed) {
  ByteReader in{packed};
  Beacon beacon{in.string(), in.value<std::uint16_t>(), {}};
  while (!in.empty()) {
    beacon.interfaces.push_back({in.string(), in.value<IpAddress>()});
  }
  return beacon;
}

Bytes Beacon::pack() const {
  ByteWriter out;
  out.string(network_stack).value(port);
  for (const Interface& interface : interfaces) {
    out.string(interface.name).value(interface.address);
  }
  return out.take();
}

std::string Beacon::describe() const {
  std::string list;
  for (const Interface& interface : interfaces) {
    list += text(list.empty() ? "" : ", ", interface.name, " ", interface.address.to_string());
  }
  return list;
}

std::vector<Reach> try_to_reach(const Beacon& beacon, const std::set<std::string>& wanted) {
  const Site here = Site::here();
  const std::size_t count = beacon.interfaces.size();
  std::vector<Reach> reach(count, Reach::impossible);
  std::vector<OwnDescriptor> sockets;
  std::vector<pollfd> calls(count, {-1, POLLOUT, 0}); // -1 once settled
  for (std::size_t each = 0; each < count; ++each) {
    const IpAddress& address = beacon.interfaces[each].address;
    if (!here.is_led_back_by(address)) {
      reach[each] = Reach::doubtful;
      const int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
      const int fd = ::socket(address.family, type, 0);
      if (fd < 0 && errno == EAFNOSUPPORT) {
        continue;
      }
      sockets.push_back(adopt(fd, "a socket"));
      const SocketAddress to{address, beacon.port};
      if (::connect(fd, to.get(), to.size()) == 0 || errno == EINPROGRESS) {
        calls[each].fd = fd;
      }
    }
  }

  // Until a wanted one is settled, no other is a reason to stop.
  const auto is_open = [&] {
    const bool has_any = std::find(reach.begin(), reach.end(), Reach::certain) != reach.end();
    for (std::size_t each = 0; each < count; ++each) {
      if (calls[each].fd >= 0 && (!has_any || wanted.contains(beacon.interfaces[each].name))) {
        return true;
      }
    }
    return false;
  };
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds{2};
  while (is_open() && std::chrono::steady_clock::now() < limit) {
    if (::poll(calls.data(), count, 100) <= 0) {
      continue;
    }
    for (std::size_t each = 0; each < count; ++each) {
      if (calls[each].revents != 0) {
        reach[each] = calls[each].revents == POLLOUT ? Reach::certain : Reach::doubtful;
        calls[each].fd = -1;
      }
    }
  }
  return reach;
}

} // namespace farside::transport::watchdog
