#include "transport/liveness/poller.hpp"

#include "core/text.hpp"

#include <sys/epoll.h>

#include <cerrno>
#include <utility>

namespace farside::transport::watchdog {

Poller::Source::Source(Poller& poller, OwnDescriptor descriptor, std::uint32_t events,
                       std::function<void()> ready)
    : poller_{poller}, descriptor_{std::move(descriptor)}, ready_{std::move(ready)} {
  if (control(EPOLL_CTL_ADD, events) != 0) {
    fail(ErrorCode::system, "cannot watch a descriptor: ", errno_text(errno));
  }
}

// Closing is not enough: a child between vfork and exec holds a copy, which keeps the entry alive.
Poller::Source::~Source() { control(EPOLL_CTL_DEL, 0); }

void Poller::Source::wait_for(std::uint32_t events) noexcept { control(EPOLL_CTL_MOD, events); }

int Poller::Source::control(int operation, std::uint32_t events) noexcept {
  epoll_event event{};
  event.events = events;
  event.data.ptr = this;
  return fd() < 0 ? -1 : ::epoll_ctl(poller_.epoll_.get(), operation, fd(), &event);
}

Poller::Poller() : epoll_{adopt(::epoll_create1(EPOLL_CLOEXEC), "an epoll descriptor")} {}

void Poller::serve(std::chrono::milliseconds timeout) {
  // One event at a time, and a copy of the function, because it may destroy Sources.
  epoll_event event{};
  if (::epoll_wait(epoll_.get(), &event, 1, static_cast<int>(timeout.count())) == 1) {
    const std::function<void()> ready = static_cast<Source*>(event.data.ptr)->ready_;
    ready();
  }
}

OwnDescriptor adopt(int fd, const char* what) {
  if (fd < 0) {
    const int number = errno;
    fail(ErrorCode::system, "cannot create ", what, ": ", errno_text(number),
         number == EMFILE ? "; raise the limit with ulimit -n" : "");
  }
  return OwnDescriptor{Descriptor{fd}};
}

} // namespace farside::transport::watchdog
