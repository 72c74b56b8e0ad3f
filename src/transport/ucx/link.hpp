#pragma once

// All that one worker has to one other.

#include "transport/backend.hpp"

#include <ucp/api/ucp.h>

#include <cstddef>

namespace farside::transport::ucx {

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

  /// UCX itself would queue without bound.
  [[nodiscard]] bool is_full() const noexcept { return in_flight_ >= max_in_flight; }
  void count_post() noexcept { ++in_flight_; }
  void count_completion() noexcept { --in_flight_; }

private:
  static constexpr std::size_t max_in_flight = 256;

  ucp_ep_h open(ucp_err_handling_mode_t mode);

  ucp_worker_h worker_;
  ByteSpan address_;
  bool& failed_;
  ucs_status_t failure_ = UCS_OK;
  std::size_t in_flight_ = 0;
  ucp_ep_h main_ = nullptr;
  ucp_ep_h atomics_ = nullptr; ///< destroyed with the worker, since closing it needs the peer
};

} // namespace farside::transport::ucx
