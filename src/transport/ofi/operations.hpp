#pragma once

#include "transport/ofi/blocks.hpp"

#include <deque>

namespace farside::transport::ofi {

/// The context of one post. The base is the room that FI_CONTEXT and FI_CONTEXT2 demand.
struct Context : fi_context2 {
  bool is_receive = false;
};

struct Peer final : Endpoint {
  explicit Peer(fi_addr_t resolved) noexcept : address{resolved} {}
  fi_addr_t address;
  std::size_t in_flight = 0;
};

/// The caller's memory in one native operation. Spans that it has no use for are empty.
struct Operands {
  std::span<std::byte> result;
  ByteSpan source;
  ByteSpan expected;
};

/// A send, write, read or atomic, from its post to its completion.
struct Operation : Context {
  Waiter* waiter = nullptr;   ///< null while the record is free
  Peer* peer = nullptr;       ///< null once the peer has been abandoned
  void* descriptor = nullptr; ///< of all its operands
  Block* bounce = nullptr;
  std::span<std::byte> result; ///< where the start of `bounce` goes on success
  Region region;
  Operation* next_free = nullptr;
};

/// One channel's operations, and the registration of their operands where the provider demands it.
///
/// Small operands are copied through registered blocks. Large ones are registered for just the one
/// operation. Nothing here outlives an operation, so nothing can be stale after an munmap; a
/// provider with a cache makes registering cheap, and watches the address space for itself.
class Operations : public Pinned {
public:
  static constexpr std::size_t bounce_bytes = std::size_t{8} << 10;

  struct Recycle {
    Operations* owner;
    void operator()(Operation* operation) const noexcept { owner->recycle(*operation); }
  };
  /// Released once the provider has taken the operation.
  using Lease = std::unique_ptr<Operation, Recycle>;

  explicit Operations(Port& port);

  /// Null if the peer has its share of the queue, so that one that is silent holds up no other.
  Lease start(Peer& peer, Waiter& waiter);
  /// Points `operands` at memory that the provider accepts. False if that must wait for other
  /// operations. Operands beyond `bounce_bytes` are a lone source or a lone result.
  [[nodiscard]] bool prepare(Operation& operation, Operands& operands) {
    return !port_.domain().provider().registers_local_memory() || stage(operation, operands);
  }
  /// Tells the Waiter. `failure` is null on success.
  void finish(Operation& operation, const char* failure) noexcept;
  /// Does not.
  void recycle(Operation& operation) noexcept;

  /// Operations to `peer` may never complete, so they no longer count against any limit.
  void abandon(const Peer& peer) noexcept;
  /// Those that can still be expected to complete.
  [[nodiscard]] std::size_t in_flight() const noexcept { return in_flight_; }
  void release_regions() noexcept;

private:
  bool stage(Operation& operation, Operands& operands);
  bool bounce(Operation& operation, Operands& operands);
  void stop_counting(Operation& operation) noexcept;

  Port& port_;
  std::size_t share_;
  BlockPool bounces_;
  std::deque<Operation> records_;
  Operation* free_ = nullptr;
  std::size_t in_flight_ = 0;
  std::size_t bounced_ = 0;
  std::size_t registered_ = 0;
};

} // namespace farside::transport::ofi
