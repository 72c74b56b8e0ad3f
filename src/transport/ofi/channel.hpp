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
  OfiChannel(std::unique_ptr<Domain> domain, std::unique_ptr<Port> port, const Traits& traits);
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
  [[nodiscard]] bool announces_all_work() const noexcept override { return announces_all_work_; }
  bool arm() override;

  bool tend() override;
  void abandon(Endpoint& endpoint) noexcept override;
  void close() noexcept override;

private:
  enum class Direction : bool { write, read };
  struct Receive : Context {
    Block* block = nullptr;
  };

  [[nodiscard]] const Provider& provider() const noexcept { return port_->domain().provider(); }
  /// Null if it must wait.
  Operation* start(Endpoint& to, Waiter& waiter, Operands& operands);
  Post write_staged(RemoteMemory to, ByteSpan source, Waiter& waiter);
  /// Of the libfabric call named `call`, which posted `operation` or refused it.
  Post outcome(ssize_t result, const char* call, Operation& operation) {
    return result == 0 ? Post::posted : refusal(result, call, operation);
  }
  Post refusal(ssize_t result, const char* call, Operation& operation);
  Post transfer(Direction direction, RemoteMemory at, ByteSpan local, void** descriptor,
                Operation& operation, std::uint64_t flags);
  bool poll_found(std::span<const fi_cq_msg_entry> entries, Receiver& receiver);
  bool poll_found_none(ssize_t result);
  void add_receives(std::size_t count);
  void post_receives();
  void report_failure();
  template <class Done> void drain_until(Done done) noexcept;

  std::unique_ptr<Domain> domain_;
  std::unique_ptr<Port> port_;
  fid_ep* transmitter_; ///< these two are the port's
  fid_cq* queue_;
  std::uint64_t send_flags_;
  bool stages_;              ///< operands need the provider's descriptors
  std::size_t direct_bytes_; ///< the longest write that needs none
  std::uint64_t direct_flags_;
  bool announces_all_work_;
  // Filled in for each write or read, but for what never changes.
  iovec here_{};
  fi_rma_iov there_{};
  fi_msg_rma transfer_{&here_, nullptr, 1, 0, &there_, 1, nullptr, 0};
  BlockPool messages_;
  Operations operations_;
  std::deque<Receive> receives_;
  std::vector<Receive*> unposted_; ///< has room for all
  Receive* newest_ = nullptr;      ///< the one posted last
  bool is_testing_newest_ = false;
};

} // namespace farside::transport::ofi
