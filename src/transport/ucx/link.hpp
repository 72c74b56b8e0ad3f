#pragma once

// All that one worker has to one other.

#include "transport/backend.hpp"

#include <ucp/api/ucp.h>

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace farside::transport::ucx {

struct Operation;

enum class Lane : std::uint8_t { main, atomics };

/// Current UCX aborts the process if an endpoint fails while an atomic waits in its queue. So
/// none is given to it until a read has shown that the connection stands, and then only as many as
/// any transport sends at once.
struct AtomicGate final : Waiter {
  enum class State : std::uint8_t { shut, opening, open };
  static constexpr std::size_t max_in_flight = 16;

  void finished(const char* failure) noexcept override {
    state = failure == nullptr ? State::open : State::shut;
  }

  State state = State::shut;
  std::size_t in_flight = 0;
};

/// Up to two of UCP's endpoints. The main one handles a peer's failure: what is in flight fails,
/// and it can be closed by force. Current UCX has no atomics in that mode, so they get a second
/// one without it, on first use.
///
/// UCX pairs the n-th endpoint from A to B with the n-th from B to A, demands one mode of both, and
/// fails both when one is closed by force. So a worker has one Link for an address, which opens
/// its endpoints in a fixed order and keeps them until the peer or the channel is gone.
class Link : public Pinned {
public:
  /// `failed` is set when UCX reports a failure here. It and `address` outlive the link.
  Link(ucp_worker_h worker, ByteSpan address, bool& failed);

  [[nodiscard]] ucp_ep_h main() const noexcept { return main_; }
  ucp_ep_h for_atomics();

  /// UCS_OK while the link may be used.
  [[nodiscard]] ucs_status_t failure() const noexcept { return failure_; }
  /// Why an operation failed with `status`: closing cancels it, but there was a reason to close.
  [[nodiscard]] ucs_status_t cause_of(ucs_status_t status) const noexcept {
    return failure_ != UCS_OK ? failure_ : status;
  }
  /// Does no more than take note, so that UCX's callbacks may call it.
  void fail(ucs_status_t status) noexcept;

  [[nodiscard]] bool is_open() const noexcept { return main_ != nullptr; }
  /// Cancels all but atomics, without a word from the peer.
  void close() noexcept;

  /// UCX gives up a first connection when the kernel finds no route, some seconds into an outage.
  /// If only messages were waiting for it, they can go over a new endpoint.
  [[nodiscard]] bool may_redial() const noexcept { return may_redial_; }
  /// After `close`. If it fails, the link stays failed.
  void redial() noexcept;
  /// From now on a failure is for good.
  void commit() noexcept {
    is_committed_ = true;
    may_redial_ = false;
  }

  /// UCX itself would queue without bound. A link that has failed takes every post, to fail it.
  [[nodiscard]] bool has_room(Lane lane) const noexcept;
  std::size_t& in_flight(Lane lane) noexcept {
    return lane == Lane::main ? in_flight_ : gate_.in_flight;
  }
  AtomicGate& gate() noexcept { return gate_; }

  /// A put completes when its source is free, and only a flush says that it has arrived.
  struct Flushes {
    Operation* waiting = nullptr; ///< the newest write that no flush covers yet
    std::size_t in_flight = 0;
  };
  Flushes& flushes() noexcept { return flushes_; }

private:
  static constexpr std::size_t max_in_flight = 256;

  ucp_ep_h open(ucp_err_handling_mode_t mode);

  ucp_worker_h worker_;
  ByteSpan address_;
  bool& failed_;
  ucs_status_t failure_ = UCS_OK;
  std::chrono::steady_clock::time_point dialled_ = std::chrono::steady_clock::now();
  bool is_committed_ = false;
  bool may_redial_ = false;
  std::size_t in_flight_ = 0;
  AtomicGate gate_;
  Flushes flushes_;
  ucp_ep_h main_ = nullptr;
  ucp_ep_h atomics_ = nullptr; ///< destroyed with the worker, since closing it needs the peer
};

} // namespace farside::transport::ucx
