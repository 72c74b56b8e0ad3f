#pragma once

#include "transport/ofi/operations.hpp"

#include <rdma/fi_rma.h>

#include <deque>
#include <vector>

namespace farside::transport::ofi {

/// What a Registration sends to other ranks.
struct RegionKey {
  std::uint64_t key;
  std::uint64_t base; ///< the first byte's address as the provider counts: virtual, or 0
};

class OfiChannel final : public Channel {
public:
  /// `domain` is the port's, if no other channel uses it.
  OfiChannel(std::unique_ptr<Domain> domain, std::unique_ptr<Port> port, std::size_t max_message);
  ~OfiChannel() override { close(); }

  [[nodiscard]] Bytes address() const override { return port_->address(); }
  std::unique_ptr<Endpoint> connect(ByteSpan address) override;
  std::unique_ptr<RemoteKey> unpack_key(Endpoint& endpoint, ByteSpan key) override;
  std::unique_ptr<Buffer> make_buffer() override;

  Post send(Endpoint& to, Buffer& buffer, std::size_t bytes, Waiter& waiter) override;
  Post write(RemoteMemory to, ByteSpan source, Waiter& waiter) override;
  Post read(RemoteMemory from, std::span<std::byte> result, Waiter& waiter) override;
  Post atomic(RemoteMemory at, AtomicKind kind, AtomicBuffers buffers, Waiter& waiter) override;

  bool poll(Receiver& receiver) override;
  [[nodiscard]] int wait_descriptor() const noexcept override { return port_->wait_descriptor(); }
  bool arm() override;

  bool tend() override;
  void abandon(Endpoint& endpoint) noexcept override;
  void close() noexcept override;

private:
  struct Receive : Context {
    Block* block = nullptr;
  };

  Post transfer(RemoteMemory at, Operands operands, Waiter& waiter);
  void add_receives(std::size_t count);
  void post_receives();
  void report_failure();
  template <class Done> void drain_until(Done done) noexcept;

  std::unique_ptr<Domain> domain_;
  std::unique_ptr<Port> port_;
  std::uint64_t send_flags_;
  BlockPool messages_;
  Operations operations_;
  std::deque<Receive> receives_;
  std::vector<Receive*> unposted_; ///< has room for all
  Receive* newest_ = nullptr;      ///< the one posted last
  bool is_testing_newest_ = false;
};

} // namespace farside::transport::ofi
