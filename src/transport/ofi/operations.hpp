#pragma once

#include "transport/ofi/blocks.hpp"

#include <deque>

namespace farside::transport::ofi {

/// The context of one post. The base is the room that FI_CONTEXT and FI_CONTEXT2 demand.
struct Context : fi_context2 {
  bool is_receive = false;
  bool is_staged = false; ///< an operation with a block or a region, or whose peer is abandoned
};

struct Peer final : Endpoint {
  Peer(fi_addr_t resolved, std::size_t share) noexcept : address{resolved}, room{share} {}
  fi_addr_t address;
  std::size_t room; ///< for further operations
};

/// The caller's memory in one native operation. Spans that it has no use for are empty.
struct Operands {
  std::span<std::byte> result;
  ByteSpan source;
  ByteSpan expected;
};

/// Blocks of one size through which operands are copied.
struct Bounces {
  BlockPool blocks;
  std::size_t room; ///< for further operations
};

/// A send, write, read or atomic, from its post to its completion.
struct Operation : Context {
  Waiter* waiter = nullptr;
  Peer* peer = nullptr; ///< null while the record is free, and once the peer has been abandoned
  Operation* next_free = nullptr;
  /// A registered word for a source of that size, where operands are staged. The record keeps it.
  std::byte* slot = nullptr;
  void* slot_descriptor = nullptr;

  void* descriptor = nullptr; ///< of all its operands; null unless it is staged
  Bounces* bounces = nullptr;
  Block* bounce = nullptr;
  std::span<std::byte> result; ///< where the start of `bounce` goes on success
  Bytes copy;                  ///< of a source that could not be registered where it lay
  Region region;
};

/// One channel's operations, and the registration of their operands where the provider wants it.
///
/// Small operands are copied through registered blocks. Large ones are registered for just the one
/// operation. Nothing here outlives an operation, so nothing can be stale after an munmap; a
/// provider with a cache makes registering cheap, and watches the address space for itself.
class Operations : public Pinned {
public:
  static constexpr std::size_t slot_bytes = sizeof(std::uint64_t);
  static constexpr std::size_t small_bytes = std::size_t{8} << 10;

  /// With `on_card`, registering takes tens of microseconds, and longer operands are copied too.
  Operations(Port& port, bool on_card);

  /// What one peer may have in flight, so that one that is silent holds up no other.
  [[nodiscard]] std::size_t share() const;

  /// Whether `start` has nothing to allocate.
  [[nodiscard]] bool has_record() const noexcept { return free_ != nullptr; }
  /// `peer` has room. The operation must then be finished or recycled.
  Operation& start(Peer& peer, Waiter& waiter) {
    if (!has_record()) {
      add_record();
    }
    Operation& operation = *std::exchange(free_, free_->next_free);
    operation.waiter = &waiter;
    operation.peer = &peer;
    --peer.room;
    return operation;
  }
  /// As `start`, and points `operands` at memory that the provider accepts. Null if that must wait
  /// for other operations. Operands beyond `small_bytes` are a lone source or a lone result.
  [[nodiscard]] Operation* start_staged(Peer& peer, Waiter& waiter, Operands& operands);

  /// Tells the Waiter. `failure` is null on success.
  void finish(Operation& operation, const char* failure) noexcept {
    release(operation, failure == nullptr);
    operation.waiter->finished(failure);
  }
  /// Does not.
  void recycle(Operation& operation) noexcept { release(operation, false); }

  /// Operations to `peer` may never complete, so they no longer count against any limit.
  void abandon(const Peer& peer) noexcept;
  /// Whether any can still be expected to complete.
  [[nodiscard]] bool has_in_flight() const noexcept;
  void release_regions() noexcept;

private:
  void release(Operation& operation, bool succeeded) noexcept {
    if (operation.is_staged) {
      unstage(operation, succeeded);
    } else {
      ++std::exchange(operation.peer, nullptr)->room;
    }
    operation.next_free = std::exchange(free_, &operation);
  }

  void add_record();
  bool stage(Operation& operation, Operands& operands);
  bool bounce(Operation& operation, Operands& operands, Bounces& bounces);
  bool register_for_one_use(Operation& operation, Operands& operands);
  void unstage(Operation& operation, bool succeeded) noexcept;
  void stop_counting(Operation& operation) noexcept;

  Port& port_;
  Bounces small_;
  Bounces medium_;
  std::deque<Operation> records_;
  Block* slots_ = nullptr; ///< of the newest records
  Operation* free_ = nullptr;
  std::size_t registered_ = 0;
};

} // namespace farside::transport::ofi
