// The card of one endpoint. It is a process of its own, so that it goes on while its host or an
// origin is stopped, and it serves one order at a time, so that its atomics need no lock.

#include "core/os/descriptor.hpp"
#include "orders.hpp"

#include <fcntl.h>
#include <poll.h>
#include <rdma/fi_errno.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include <bit>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <deque>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace card {
namespace {

using Clock = std::chrono::steady_clock;
using farside::Descriptor;
using std::chrono::microseconds;

static_assert(std::endian::native == std::endian::little, "4 bytes are the start of a word here");

bool fetch(pid_t process, Span from, void* to) {
  const iovec local{to, from.size};
  const iovec remote{pointer_to(from.address), from.size};
  return process_vm_readv(process, &local, 1, &remote, 1, 0) == static_cast<ssize_t>(from.size);
}

bool store(pid_t process, Span to, void* from) {
  const iovec local{from, to.size};
  const iovec remote{pointer_to(to.address), to.size};
  return process_vm_writev(process, &local, 1, &remote, 1, 0) == static_cast<ssize_t>(to.size);
}

std::uint64_t access_for(const Order& order) {
  if (order.kind == Order::Kind::write) {
    return FI_REMOTE_WRITE;
  }
  if (order.kind == Order::Kind::read || order.op == FI_ATOMIC_READ) {
    return FI_REMOTE_READ;
  }
  return FI_REMOTE_WRITE | (order.fetches ? FI_REMOTE_READ : 0);
}

class Card {
public:
  Card(unsigned seed, std::uint64_t spoiled_size, bool is_coherent)
      : random_{seed}, spoiled_size_{spoiled_size}, is_coherent_{is_coherent} {}

  /// Until the host closes the endpoint or dies. It listens between any two orders, so that
  /// nothing is served for an origin or a region that has gone.
  void run() {
    while (listen()) {
      if (!waiting_.empty() && waiting_.begin()->first <= Clock::now()) {
        const auto [socket, order] = waiting_.extract(waiting_.begin()).mapped();
        Report report{order.number};
        report.error = serve(origins_.at(socket).process, order, report.fetched);
        send_one(socket, report); // there is room: an origin limits its orders
      }
      deliver();
    }
  }

private:
  struct Origin {
    Descriptor socket;
    pid_t process = 0;
  };
  struct Waiting {
    int socket;
    Order order;
  };

  bool listen() {
    std::vector<pollfd> watched{
        {control, POLLIN, 0}, {listener, POLLIN, 0}, {messages_.empty() ? -1 : inbox, POLLOUT, 0}};
    const std::size_t first_origin = watched.size();
    for (const auto& [socket, origin] : origins_) {
      watched.push_back({socket, POLLIN, 0});
    }
    timespec limit{};
    if (!waiting_.empty()) {
      limit.tv_nsec = std::max(waiting_.begin()->first - Clock::now(), Clock::duration{}).count();
    }
    ppoll(watched.data(), watched.size(), waiting_.empty() ? nullptr : &limit, nullptr);
    if (watched[1].revents != 0) {
      admit();
    }
    for (std::size_t i = first_origin; i < watched.size(); ++i) {
      if (watched[i].revents != 0) {
        take_orders(watched[i].fd);
      }
    }
    return watched[0].revents == 0 || obey_host();
  }

  bool obey_host() {
    Exposure exposure;
    if (receive_one(control, exposure) != Got::one) {
      return false;
    }
    if (exposure.memory.size > 0) {
      regions_[exposure.key] = exposure;
    } else {
      regions_.erase(exposure.key);
    }
    return send_one(control, exposure);
  }

  void admit() {
    Descriptor socket{accept4(listener, nullptr, nullptr, SOCK_NONBLOCK)};
    ucred peer{};
    socklen_t size = sizeof peer;
    if (socket && getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        peer.uid == geteuid()) {
      const int number = socket.get();
      origins_[number] = {std::move(socket), peer.pid};
    }
  }

  /// Each order gets a delay of its own, which is what shuffles them.
  void take_orders(int socket) {
    Order order;
    Got got = Got::one;
    while ((got = receive_one(socket, order)) == Got::one) {
      const unsigned most = random_() % 16 == 0 ? 400 : 40;
      waiting_.emplace(Clock::now() + microseconds{random_() % most}, Waiting{socket, order});
    }
    if (got == Got::end) {
      std::erase_if(waiting_, [&](const auto& entry) { return entry.second.socket == socket; });
      origins_.erase(socket);
    }
  }

  /// These return libfabric's error number, or 0.
  int serve(pid_t origin, const Order& order, std::uint64_t& fetched) {
    if (order.kind == Order::Kind::message) {
      return queue_message(origin, order);
    }
    const auto found = regions_.find(order.key);
    if (found == regions_.end()) {
      return FI_EKEYREJECTED;
    }
    const Exposure& region = found->second;
    const std::uint64_t offset = order.remote - region.base;
    if (offset > region.memory.size || order.local.size > region.memory.size - offset ||
        (access_for(order) & ~region.access) != 0) {
      return FI_EACCES;
    }
    const Span remote{region.memory.address + offset, order.local.size};
    if (order.kind == Order::Kind::atomic) {
      return update(origin, order, remote, fetched);
    }
    return order.kind == Order::Kind::write ? copy(origin, order.local, host_, remote)
                                            : copy(host_, remote, origin, order.local);
  }

  [[nodiscard]] int copy(pid_t sender, Span from, pid_t receiver, Span to) const {
    std::vector<std::byte> bytes(from.size);
    if (!fetch(sender, from, bytes.data())) {
      return FI_EIO;
    }
    if (!bytes.empty() && bytes.size() == spoiled_size_) {
      bytes.back() ^= std::byte{1};
    }
    return store(receiver, to, bytes.data()) ? 0 : FI_EIO;
  }

  int update(pid_t origin, const Order& order, Span word, std::uint64_t& old) const {
    if (word.address % word.size != 0) {
      return FI_EINVAL;
    }
    Update update{word, order.op};
    if ((order.op != FI_ATOMIC_READ && !fetch(origin, order.local, &update.operand)) ||
        (order.op == FI_CSWAP && !fetch(origin, {order.expected, word.size}, &update.expected)) ||
        !fetch(host_, word, &old)) {
      return FI_EIO;
    }
    if (is_coherent_) {
      return send_one(processor, update) && receive_one(processor, old) == Got::one ? 0 : FI_EIO;
    }
    if (order.op == FI_ATOMIC_READ) {
      return 0;
    }
    // What a CPU writes meanwhile is lost, even to a compare-and-swap that fails.
    std::this_thread::sleep_for(microseconds{5});
    std::uint64_t value = update.applied_to(old);
    return store(host_, word, &value) ? 0 : FI_EIO;
  }

  int queue_message(pid_t origin, const Order& order) {
    std::vector<std::byte> message(sizeof order.envelope + order.local.size);
    std::memcpy(message.data(), &order.envelope, sizeof order.envelope);
    if (!fetch(origin, order.local, message.data() + sizeof order.envelope)) {
      return FI_EIO;
    }
    messages_.push_back(std::move(message));
    return 0;
  }

  void deliver() {
    while (!messages_.empty() && send(inbox, messages_.front().data(), messages_.front().size(),
                                      MSG_DONTWAIT | MSG_NOSIGNAL) > 0) {
      messages_.pop_front();
    }
  }

  pid_t host_ = getppid();
  std::minstd_rand random_;
  std::uint64_t spoiled_size_;
  bool is_coherent_;
  std::map<int, Origin> origins_; ///< by socket
  std::map<std::uint64_t, Exposure> regions_;
  std::multimap<Clock::time_point, Waiting> waiting_;
  std::deque<std::vector<std::byte>> messages_; ///< for which the inbox has no room yet
};

} // namespace
} // namespace card

/// The provider starts it, with a seed and the value of CARD_SPOILS.
int main(int count, char** arguments) {
  if (count != 3) {
    return 2;
  }
  const bool is_coherent = fcntl(card::processor, F_GETFD) >= 0;
  closefrom(card::first_unused);
  // The default would add 50 microseconds to every delay.
  prctl(PR_SET_TIMERSLACK, 1000);
  card::Card{static_cast<unsigned>(std::stoul(arguments[1])), std::stoul(arguments[2]), is_coherent}
      .run();
}
