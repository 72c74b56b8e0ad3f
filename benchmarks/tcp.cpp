// A round trip on a plain TCP connection between the first and the last rank, both polling.

#include "limits.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <thread>

namespace bench {
namespace {

template <class Result> Result checked(Result result, const char* call) {
  if (result < 0) {
    throw std::system_error{errno, std::generic_category(), call};
  }
  return result;
}

class Socket {
public:
  Socket() : Socket{checked(socket(AF_INET, SOCK_STREAM, 0), "socket")} {}
  explicit Socket(int descriptor) : descriptor_{descriptor} {
    const int on = 1;
    checked(setsockopt(descriptor_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
  }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { close(descriptor_); }

  /// Returns the port.
  [[nodiscard]] in_port_t listen_at(in_addr_t host) const {
    sockaddr_in address = address_of(host, 0);
    socklen_t length = sizeof address;
    checked(bind(descriptor_, reinterpret_cast<sockaddr*>(&address), length), "bind");
    checked(listen(descriptor_, 1), "listen");
    checked(getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &length),
            "getsockname");
    return address.sin_port;
  }
  [[nodiscard]] int accept_one() const {
    return checked(accept(descriptor_, nullptr, nullptr), "accept");
  }
  void connect_to(in_addr_t host, in_port_t port) const {
    const sockaddr_in address = address_of(host, port);
    checked(connect(descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address),
            "connect");
  }

  void send_all(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      const auto sent =
          checked(send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL), "send");
      bytes = bytes.subspan(static_cast<std::size_t>(sent));
    }
  }
  void poll_for(std::span<std::byte> bytes) const {
    for (unsigned polls = 1; !bytes.empty(); ++polls) {
      const auto received = recv(descriptor_, bytes.data(), bytes.size(), MSG_DONTWAIT);
      if (received == 0) {
        throw std::runtime_error{"the other rank closed the TCP connection"};
      }
      if (received > 0 || errno != EAGAIN) {
        bytes = bytes.subspan(static_cast<std::size_t>(checked(received, "recv")));
      } else if (polls % 1024 == 0) {
        std::this_thread::yield();
      }
    }
  }

private:
  static sockaddr_in address_of(in_addr_t host, in_port_t port) {
    return {.sin_family = AF_INET, .sin_port = port, .sin_addr = {host}, .sin_zero = {}};
  }
  int descriptor_;
};

/// Of the interface named, or else of the first that leads off the host.
in_addr_t interface_address(const std::string& name) {
  ifaddrs* list = nullptr;
  checked(getifaddrs(&list), "getifaddrs");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{list, freeifaddrs};
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    const bool outward = (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
    if (entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == AF_INET &&
        (name.empty() ? outward : name == entry->ifa_name)) {
      return reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr.s_addr;
    }
  }
  throw std::runtime_error{"no interface " + (name.empty() ? "but loopback" : name) +
                           " has an IPv4 address: name one that does with --interface"};
}

bool on_one_host(World& world) {
  std::array<char, 256> name{};
  checked(gethostname(name.data(), name.size() - 1), "gethostname");
  const auto hosts = world.gather(static_cast<Word>(std::hash<std::string_view>{}(name.data())));
  return hosts.front() == hosts.back();
}

} // namespace

/// `size` bytes go out and one word comes back, as for a put and its flush.
Reading tcp_round_trip(const Step& step) {
  World& world = step.world;
  const bool client = world.rank() == 0;
  const bool server = world.rank() == world.last();
  in_addr_t host = htonl(INADDR_LOOPBACK);
  if (!on_one_host(world) && server) {
    host = interface_address(step.options.interface);
  }
  const Socket listener;
  const Word port = world.value_of(world.last(), server ? listener.listen_at(host) : 0);
  host = static_cast<in_addr_t>(world.value_of(world.last(), host));
  const Socket link = server ? Socket{listener.accept_one()} : Socket{};
  if (client) {
    link.connect_to(host, static_cast<in_port_t>(port));
  }

  const Buffer buffer = client ? samples(words_in(step.size)) : Buffer{words_in(step.size)};
  const auto request = std::as_writable_bytes(buffer.words()).first(step.size);
  Word answered = 0;
  const auto reply = std::as_writable_bytes(std::span{&answered, 1});
  const Timing timing = measure(step, [&](Word first, Word end) {
    for (; first != end; ++first) {
      if (client) {
        link.send_all(request);
        link.poll_for(reply);
      } else if (server) {
        link.poll_for(request);
        ++answered;
        link.send_all(reply);
      }
    }
  });
  return {{latency(timing)},
          (!client || answered == timing.iterations) &&
              (!server || holds_samples(buffer.words(), step.size))};
}

} // namespace bench
