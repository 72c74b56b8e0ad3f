// The provider "card": strict's rules, over a card's process instead of tcp;ofi_rxm.

#include "counter.hpp"
#include "driver.hpp"
#include "strict/objects.hpp"

#include <poll.h>
#include <sys/epoll.h>

#include <cstring>
#include <map>
#include <system_error>
#include <utility>

namespace card {
namespace {

using farside::Descriptor;
using strict::Work;

/// A socket has room for this many reports, so that a card never waits for an origin.
constexpr std::size_t most_in_flight = 64;

class Port final : public strict::Card {
public:
  explicit Port(int events) : events_{events} { watch(driver_.inbox(), no_link); }

  /// Waits until each card has dropped this port's orders, since they name its buffers.
  ~Port() override {
    for (const auto& [address, link] : links_) {
      shutdown(link.get(), SHUT_WR);
      pollfd hung_up{link.get(), 0, 0};
      // A coherent card may be waiting for its stopped host, but then touches nothing here.
      uninterrupted([&] { return poll(&hung_up, 1, atomics() == Atomics::coherent ? 500 : -1); });
      epoll_ctl(events_, EPOLL_CTL_DEL, link.get(), nullptr);
    }
    epoll_ctl(events_, EPOLL_CTL_DEL, driver_.inbox(), nullptr);
  }

  [[nodiscard]] const Name& name() const override { return driver_.name(); }
  void tell(const Exposure& exposure) override { driver_.tell(exposure); }

  ssize_t post(Work& work, const Name& to, Order order, iovec result) override {
    if (in_flight_.size() == most_in_flight) {
      return -FI_EAGAIN;
    }
    order.number = next_number_++;
    order.envelope = {name(), next_depth(), heard_[to]};
    const int link = link_to(to);
    if (link >= 0 && send_one(link, order)) {
      in_flight_[order.number] = {&work, link, result};
      work.state = Work::State::posted;
    } else if (errno == EAGAIN || errno == EMFILE) {
      return -errno;
    } else {
      work.finish(FI_ECONNREFUSED);
    }
    while (strict::is_patient() && work.state == Work::State::posted) {
      pollfd report{link, POLLIN, 0};
      poll(&report, 1, -1);
      take_reports(link);
    }
    count_post(order.kind);
    if (order.kind != Order::Kind::message && !work.completes_early) {
      work.when_read = [depth = order.envelope.depth] { count_return(depth); };
    }
    return 0;
  }

  void collect(std::list<Work>& works) override {
    std::array<epoll_event, 16> ready;
    const int count = epoll_wait(events_, ready.data(), ready.size(), 0);
    for (std::size_t i = 0; std::cmp_less(i, count); ++i) {
      if (const int link = ready[i].data.fd; link != no_link) {
        take_reports(link);
      } else {
        take_messages(works);
      }
    }
  }

private:
  static constexpr int no_link = -1;
  struct InFlight {
    Work* work;
    int link;
    iovec result;
  };

  void watch(int socket, int link) const {
    epoll_event event{EPOLLIN, {.fd = link}};
    strict::require(epoll_ctl(events_, EPOLL_CTL_ADD, socket, &event) == 0, "epoll_ctl failed");
  }

  int link_to(const Name& to) {
    if (const auto known = links_.find(to); known != links_.end()) {
      return known->second.get();
    }
    Descriptor link = connect_to(to);
    if (!link) {
      return no_link;
    }
    watch(link.get(), link.get());
    return (links_[to] = std::move(link)).get();
  }

  void take_reports(int link) {
    Report report;
    Got got = Got::one;
    while ((got = receive_one(link, report)) == Got::one) {
      const InFlight done = in_flight_.extract(report.number).mapped();
      if (report.error == 0 && done.result.iov_len > 0) {
        std::memcpy(done.result.iov_base, &report.fetched, done.result.iov_len);
      }
      done.work->finish(report.error);
    }
    if (got == Got::end) {
      lose(link);
    }
  }

  void lose(int link) {
    std::erase_if(in_flight_, [&](const auto& entry) {
      if (entry.second.link == link) {
        entry.second.work->finish(FI_ECONNRESET);
      }
      return entry.second.link == link;
    });
    epoll_ctl(events_, EPOLL_CTL_DEL, link, nullptr);
    std::erase_if(links_, [&](const auto& entry) { return entry.second.get() == link; });
  }

  void take_messages(std::list<Work>& works) {
    for (Work& work : works) {
      if (work.is_receive && work.state == Work::State::held && !receive(work)) {
        return;
      }
    }
  }

  bool receive(Work& work) {
    Envelope envelope;
    std::array<iovec, 2> parts{{{&envelope, sizeof envelope}, work.room}};
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    const ssize_t size = recvmsg(driver_.inbox(), &message, MSG_DONTWAIT);
    strict::require(size != 0, "the card's process has gone");
    if (size < 0) {
      return false;
    }
    work.length = static_cast<std::size_t>(size) - sizeof envelope;
    work.finish((message.msg_flags & MSG_TRUNC) != 0 ? FI_ETRUNC : 0);
    work.when_read = [this, envelope] {
      count_return(envelope.answers);
      heard_[envelope.from] = std::max(heard_[envelope.from], envelope.depth);
    };
    return true;
  }

  Driver driver_;
  int events_;
  std::map<Name, Descriptor> links_;
  std::map<Name, Depth> heard_;
  std::map<std::uint64_t, InFlight> in_flight_;
  std::uint64_t next_number_ = 0;
};

int open_port(int events, std::unique_ptr<strict::Card>& out) {
  try {
    out = std::make_unique<Port>(events);
    return 0;
  } catch (const std::system_error& error) {
    return -error.code().value();
  }
}

} // namespace
} // namespace card

const strict::Variant strict::variant{"card", card::open_port,
                                      [] { return card::atomics() != card::Atomics::none; }};
