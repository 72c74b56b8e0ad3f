#pragma once

#include "core/first_error.hpp"
#include "window/access/port.hpp"

#include <atomic>
#include <memory>
#include <mutex>

namespace farside::detail {

/// A window's ports, one for each worker in use, and the calls that span them. Thread-safe.
class Ports {
public:
  Ports(const Port::Parts& parts, transport::Worker& first) : first_{parts, first} {}

  /// The default context's. Locks, letters and questions travel in its streams.
  [[nodiscard]] Port& first() noexcept { return first_.port; }
  Port& of(transport::Worker& worker);

  /// Whether no context has anything in flight, nor might have a remote function.
  [[nodiscard]] bool are_calm() noexcept {
    bool calm = parts().caller == nullptr;
    for_each([&](const Port& port) { calm = calm && port.is_calm(); });
    return calm;
  }
  /// Completes every context's operations to `rank`, or to all.
  void complete(int rank, const char* call, Completion completion = Completion::remote);
  void complete_all(const char* call);
  /// Returns once a letter or question to `rank` would be applied after all operations so far.
  void prepare_to_follow(int rank, const char* call);
  /// For a revoked window. Afterwards nothing touches the buffers of its operations.
  void cancel();

  /// Asks `rank` to give back its lease on a region of ours. False if it must be asked again.
  bool recall(int rank, std::uint64_t region);
  /// The other side of that, under the first worker's lock.
  bool give_back(int rank, std::uint64_t region);

  /// Takes no lock, since ports are only ever added.
  template <class Visit> void for_each(Visit visit) {
    for (Link* link = &first_; link != nullptr; link = link->next.load(std::memory_order_acquire)) {
      visit(link->port);
    }
  }

private:
  struct Link {
    Link(const Port::Parts& parts, transport::Worker& worker) : port{parts, worker} {}
    Port port;
    std::atomic<Link*> next = nullptr;
    std::unique_ptr<Link> owned_next;
  };

  [[nodiscard]] const Port::Parts& parts() const noexcept { return first_.port.parts(); }

  Link first_;
  std::mutex mutex_; ///< of additions
};

} // namespace farside::detail
