#pragma once

#include "transport/liveness/own_descriptor.hpp"

#include <chrono>
#include <cstdint>
#include <functional>

namespace farside::transport::watchdog {

/// Sleeps on many descriptors at a cost that does not grow with their number. For one thread.
class Poller {
public:
  /// A descriptor, and what to call when it has one of `events` or hangs up. The call may destroy
  /// any Source, its own included.
  class Source {
  public:
    Source(Poller& poller, OwnDescriptor descriptor, std::uint32_t events,
           std::function<void()> ready);
    Source(const Source&) = delete;
    Source(Source&&) = delete;
    Source& operator=(const Source&) = delete;
    Source& operator=(Source&&) = delete;
    ~Source();

    [[nodiscard]] int fd() const noexcept { return descriptor_.get(); }
    void wait_for(std::uint32_t events) noexcept;

  private:
    friend class Poller;
    int control(int operation, std::uint32_t events) noexcept;

    Poller& poller_;
    OwnDescriptor descriptor_;
    std::function<void()> ready_;
  };

  Poller();

  /// Serves one Source, or returns after `timeout`.
  void serve(std::chrono::milliseconds timeout);

private:
  OwnDescriptor epoll_;
};

/// Takes what a call such as `socket` returned. Throws `system`, naming `what`, for -1.
OwnDescriptor adopt(int fd, const char* what);

} // namespace farside::transport::watchdog
