#pragma once

#include "transport/ofi/domain.hpp"

#include <rdma/fi_eq.h>

namespace farside::transport::ofi {

/// Opens an endpoint with `contexts` pairs of transmit and receive contexts.
Handle<fid_ep> open_scalable_endpoint(Domain& domain, std::size_t contexts);

/// Where one channel meets the fabric: a completion queue, and an ordinary endpoint or a pair of
/// contexts of a scalable one.
class Port : public Pinned {
public:
  /// An ordinary endpoint, with the domain to itself.
  explicit Port(Domain& domain);
  Port(Domain& domain, fid_ep& scalable, std::uint8_t context);

  [[nodiscard]] Domain& domain() const noexcept { return domain_; }
  [[nodiscard]] fid_cq* queue() const noexcept { return queue_.get(); }
  [[nodiscard]] fid_ep* transmitter() const noexcept { return transmitter_.get(); }
  [[nodiscard]] fid_ep* receiver() const noexcept {
    return receiver_ ? receiver_.get() : transmitter();
  }
  [[nodiscard]] bool is_open() const noexcept { return transmitter_ != nullptr; }

  /// Whether efa sends reads or writes as messages, as it does on its older cards.
  [[nodiscard]] bool emulates_rma() const;

  [[nodiscard]] Bytes address() const;
  /// `address` is another port's.
  fi_addr_t resolve(ByteSpan address);

  [[nodiscard]] int wait_descriptor() const noexcept { return wait_descriptor_; }
  /// As `Channel::arm`.
  bool arm();

  /// Ends all traffic.
  void close() noexcept;

private:
  void open_queue();
  [[nodiscard]] int try_open_queue(Sleep sleep);
  [[nodiscard]] int try_wait() const;
  [[nodiscard]] bool can_try_wait() const;

  Domain& domain_;
  Handle<fid_wait> wait_set_;
  Handle<fid_cq> queue_;
  Handle<fid_ep> receiver_; ///< null for an ordinary endpoint
  Handle<fid_ep> transmitter_;
  Sleep sleep_ = Sleep::never; ///< on the queue
  int wait_descriptor_ = -1;
  Bytes name_;
  std::uint8_t context_ = 0;
};

} // namespace farside::transport::ofi
