#include "transport/ofi/channel.hpp"

#include "transport/ofi/atomics.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <thread>

namespace farside::transport::ofi {
namespace {

/// To start with. When all are full, the provider holds further messages back.
constexpr std::size_t receive_count = 16;

/// Given with each post, because the net provider ignores an endpoint's default.
constexpr std::uint64_t applied = FI_COMPLETION | FI_DELIVERY_COMPLETE;

struct OfiKey final : RemoteKey {
  explicit OfiKey(RegionKey unpacked) noexcept : region{unpacked} {}
  RegionKey region;
};

class OfiBuffer final : public Buffer {
public:
  explicit OfiBuffer(BlockPool& pool) : pool_{pool}, block_{pool.take()} {}
  ~OfiBuffer() override { pool_.give(block_); }

  std::byte* data() noexcept override { return block_.memory.get(); }
  void** descriptor() noexcept { return &block_.descriptor; }

private:
  BlockPool& pool_;
  Block& block_;
};

Peer& peer_of(Endpoint& endpoint) { return static_cast<Peer&>(endpoint); }
RegionKey key_of(RemoteMemory memory) { return static_cast<OfiKey&>(memory.key).region; }

/// libfabric's vectors have no const form.
void* start_of(ByteSpan bytes) { return const_cast<std::byte*>(bytes.data()); }

/// A message must arrive with no further poll at its sender. Over sockets that holds once the
/// kernel has it, and transmit completion would cost an acknowledgement. fi_inject does not tell
/// whether the message has left.
std::uint64_t send_flags(const Provider& provider) {
  return FI_COMPLETION | (provider.is_hardware() ? FI_TRANSMIT_COMPLETE : FI_INJECT_COMPLETE);
}

} // namespace

OfiChannel::OfiChannel(std::unique_ptr<Domain> domain, std::unique_ptr<Port> port,
                       const Traits& traits)
    : domain_{std::move(domain)}, port_{std::move(port)},
      transmitter_{port_->transmitter()}, queue_{port_->queue()},
      send_flags_{send_flags(provider())}, stages_{provider().wants_registered_blocks()},
      direct_bytes_{stages_ ? provider().inject_limit() : Traits::never},
      direct_flags_{stages_ ? applied | FI_INJECT : applied},
      announces_all_work_{provider().announces_all_work()}, messages_{*port_, traits.max_message},
      operations_{*port_, traits.offload >= Offload::transfers} {
  // The first poll posts them, so that nothing is in flight should this constructor throw.
  add_receives(std::min(receive_count, provider().info().rx_attr->size));
}

void OfiChannel::add_receives(std::size_t count) {
  unposted_.reserve(receives_.size() + count);
  for (; count > 0; --count) {
    Block& block = messages_.take();
    Receive& receive = receives_.emplace_back();
    receive.is_receive = true;
    receive.block = &block;
    unposted_.push_back(&receive);
  }
}

// Over sockets a message takes a receive as soon as its first bytes arrive, so a peer that falls
// silent in the middle of one holds that receive for good, and nothing tells of it. Receives are
// taken in order. If the newest can no longer be cancelled, all are held, and `poll` adds more.
bool OfiChannel::tend() {
  if (!provider().is_hardware() && newest_ != nullptr && !is_testing_newest_) {
    is_testing_newest_ = true;
    (void)fi_cancel(&port_->receiver()->fid, static_cast<Context*>(newest_));
  }
  return is_testing_newest_;
}

std::unique_ptr<Endpoint> OfiChannel::connect(ByteSpan address) {
  return std::make_unique<Peer>(port_->resolve(address), operations_.share());
}

std::unique_ptr<RemoteKey> OfiChannel::unpack_key(Endpoint& /*endpoint*/, ByteSpan key) {
  return std::make_unique<OfiKey>(ByteReader{key}.value<RegionKey>());
}

std::unique_ptr<Buffer> OfiChannel::make_buffer() { return std::make_unique<OfiBuffer>(messages_); }

[[gnu::noinline]] Post OfiChannel::refusal(ssize_t result, const char* call, Operation& operation) {
  operations_.recycle(operation);
  if (result == -FI_EAGAIN) {
    return Post::retry;
  }
  if (result == -EMFILE) {
    fail(ErrorCode::transport, call, " found no free descriptor for a connection; see ulimit -n");
  }
  fail(ErrorCode::transport, call, " failed: ", cause_of(result));
}

Operation* OfiChannel::start(Endpoint& to, Waiter& waiter, Operands& operands) {
  Peer& peer = peer_of(to);
  if (peer.room == 0) {
    return nullptr;
  }
  return stages_ ? operations_.start_staged(peer, waiter, operands)
                 : &operations_.start(peer, waiter);
}

Post OfiChannel::send(Endpoint& to, Buffer& buffer, std::size_t bytes, Waiter& waiter) {
  Peer& peer = peer_of(to);
  if (peer.room == 0) {
    return Post::retry;
  }
  auto& own = static_cast<OfiBuffer&>(buffer);
  Operation& operation = operations_.start(peer, waiter);
  const iovec local{own.data(), bytes};
  const fi_msg message{&local, own.descriptor(), 1, peer.address, &operation, 0};
  return outcome(fi_sendmsg(transmitter_, &message, send_flags_), "fi_sendmsg", operation);
}

inline Post OfiChannel::transfer(Direction direction, RemoteMemory at, ByteSpan local,
                                 void** descriptor, Operation& operation, std::uint64_t flags) {
  here_ = {start_of(local), local.size()};
  there_ = {key_of(at).base + at.offset, local.size(), key_of(at).key};
  transfer_.desc = descriptor;
  transfer_.addr = peer_of(at.endpoint).address;
  transfer_.context = &operation;
  return direction == Direction::write
             ? outcome(fi_writemsg(transmitter_, &transfer_, flags), "fi_writemsg", operation)
             : outcome(fi_readmsg(transmitter_, &transfer_, flags), "fi_readmsg", operation);
}

// This and `poll` are most of what a lone put costs above the provider. All that is rare is in
// functions of its own, so that they have few registers to save.
Post OfiChannel::write(RemoteMemory to, ByteSpan source, Waiter& waiter) {
  Peer& peer = peer_of(to.endpoint);
  if (peer.room != 0 && operations_.has_record()) [[likely]] {
    if (source.size() - 1 < direct_bytes_) { // and so it is not empty
      Operation& operation = operations_.start(peer, waiter);
      return transfer(Direction::write, to, source, &operation.descriptor, operation,
                      direct_flags_);
    }
    if (source.size() == Operations::slot_bytes) {
      Operation& operation = operations_.start(peer, waiter);
      std::memcpy(operation.slot, source.data(), Operations::slot_bytes);
      return transfer(Direction::write, to, {operation.slot, source.size()},
                      &operation.slot_descriptor, operation, applied);
    }
  }
  return write_staged(to, source, waiter);
}

[[gnu::noinline]] Post OfiChannel::write_staged(RemoteMemory to, ByteSpan source, Waiter& waiter) {
  if (source.empty()) {
    return Post::done;
  }
  Operands operands{{}, source, {}};
  Operation* const operation = start(to.endpoint, waiter, operands);
  return operation == nullptr ? Post::retry
                              : transfer(Direction::write, to, operands.source,
                                         &operation->descriptor, *operation, applied);
}

Post OfiChannel::read(RemoteMemory from, std::span<std::byte> result, Waiter& waiter) {
  if (result.empty()) {
    return Post::done;
  }
  Operands operands{result, {}, {}};
  Operation* const operation = start(from.endpoint, waiter, operands);
  return operation == nullptr ? Post::retry
                              : transfer(Direction::read, from, operands.result,
                                         &operation->descriptor, *operation, FI_COMPLETION);
}

Post OfiChannel::atomic(RemoteMemory at, AtomicKind kind, AtomicBuffers buffers, Waiter& waiter) {
  const std::optional<FabricAtomic> atomic = translate(kind);
  if (!atomic) {
    fail(ErrorCode::unsupported, "libfabric has no such atomic operation");
  }
  const std::size_t bytes = buffers.count * size_of(kind.type);
  Operands operands{{buffers.result, kind.form != AtomicForm::update ? bytes : 0},
                    {buffers.source, atomic->op != FI_ATOMIC_READ ? bytes : 0},
                    {buffers.expected, atomic->op == FI_CSWAP ? bytes : 0}};
  Operation* const operation = start(at.endpoint, waiter, operands);
  if (operation == nullptr) {
    return Post::retry;
  }
  void** const descriptor = &operation->descriptor;
  fi_ioc result{operands.result.data(), buffers.count};
  // An atomic read has no source, but providers take the count from it.
  const fi_ioc source{operands.source.empty() ? result.addr : start_of(operands.source),
                      buffers.count};
  const fi_ioc expected{start_of(operands.expected), buffers.count};
  const fi_rma_ioc remote{key_of(at).base + at.offset, buffers.count, key_of(at).key};
  const fi_msg_atomic message{
      &source,    descriptor, 1, peer_of(at.endpoint).address, &remote, 1, atomic->type,
      atomic->op, operation,  0};
  if (kind.form == AtomicForm::update) {
    return outcome(fi_atomicmsg(transmitter_, &message, applied), "fi_atomicmsg", *operation);
  }
  if (kind.form == AtomicForm::fetch) {
    return outcome(fi_fetch_atomicmsg(transmitter_, &message, &result, descriptor, 1, applied),
                   "fi_fetch_atomicmsg", *operation);
  }
  return outcome(fi_compare_atomicmsg(transmitter_, &message, &expected, descriptor, 1, &result,
                                      descriptor, 1, applied),
                 "fi_compare_atomicmsg", *operation);
}

[[gnu::noinline]] void OfiChannel::post_receives() {
  while (!unposted_.empty()) {
    Receive* const receive = unposted_.back();
    const ssize_t result =
        fi_recv(port_->receiver(), receive->block->memory.get(), messages_.size(),
                receive->block->descriptor, FI_ADDR_UNSPEC, receive);
    if (result == -FI_EAGAIN) {
      return;
    }
    check(result, "fi_recv");
    unposted_.pop_back();
    newest_ = receive;
    is_testing_newest_ = false;
  }
}

bool OfiChannel::poll(Receiver& receiver) {
  // Here rather than after delivery, so that a reply leaves before its request's block goes back.
  if (!unposted_.empty()) {
    post_receives();
  }
  std::array<fi_cq_msg_entry, receive_count> entries;
  const ssize_t count = fi_cq_read(queue_, entries.data(), entries.size());
  if (count == 1) {
    auto* const context = static_cast<Context*>(entries[0].op_context);
    if (!context->is_receive && !context->is_staged) [[likely]] {
      operations_.finish(*static_cast<Operation*>(context), nullptr);
      return true;
    }
  }
  if (count <= 0) {
    return (count != -FI_EAGAIN || is_testing_newest_) && poll_found_none(count);
  }
  return poll_found(std::span{entries}.first(static_cast<std::size_t>(count)), receiver);
}

[[gnu::noinline]] bool OfiChannel::poll_found(std::span<const fi_cq_msg_entry> entries,
                                              Receiver& receiver) {
  for (const fi_cq_msg_entry& entry : entries) {
    auto* const context = static_cast<Context*>(entry.op_context);
    if (context->is_receive) {
      auto* const receive = static_cast<Receive*>(context);
      unposted_.push_back(receive);
      receiver.receive({receive->block->memory.get(), entry.len});
    } else {
      operations_.finish(*static_cast<Operation*>(context), nullptr);
    }
  }
  return true;
}

[[gnu::noinline]] bool OfiChannel::poll_found_none(ssize_t result) {
  if (result == -FI_EAVAIL) {
    report_failure();
    return true;
  }
  if (result != -FI_EAGAIN) {
    check(result, "fi_cq_read");
    return false;
  }
  if (!unposted_.empty()) {
    return false;
  }
  add_receives(receives_.size()); // the newest could not be cancelled: see `tend`
  return true;
}

void OfiChannel::report_failure() {
  fi_cq_err_entry entry{};
  const ssize_t count = fi_cq_readerr(queue_, &entry, 0);
  if (count == -FI_EAGAIN) {
    return;
  }
  check(count, "fi_cq_readerr");
  // ofi_rxm reports some failures of a broken connection with no context. The watchdog finds the
  // peer that they mean, as it does that of a message cut short.
  auto* const context = static_cast<Context*>(entry.op_context);
  if (context == nullptr) {
    return;
  }
  if (context->is_receive) {
    unposted_.push_back(static_cast<Receive*>(context));
  } else {
    operations_.finish(*static_cast<Operation*>(context), fi_strerror(std::abs(entry.err)));
  }
}

bool OfiChannel::arm() {
  post_receives();
  // If the provider has no room for some, the next message makes it.
  return unposted_.size() < receives_.size() && !(is_testing_newest_ && unposted_.empty()) &&
         port_->arm();
}

void OfiChannel::abandon(Endpoint& endpoint) noexcept { operations_.abandon(peer_of(endpoint)); }

/// Reads completions and tells no one, until `done` or for a moment at most.
template <class Done> void OfiChannel::drain_until(Done done) noexcept {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::milliseconds{100};
  do {
    fi_cq_err_entry entry{}; // starts as every other format does
    if (fi_cq_read(queue_, &entry, 1) == -FI_EAVAIL) {
      (void)fi_cq_readerr(queue_, &entry, 0);
    }
    auto* const context = static_cast<Context*>(entry.op_context);
    if (context == nullptr) {
      std::this_thread::yield();
    } else if (context->is_receive) {
      unposted_.push_back(static_cast<Receive*>(context));
    } else {
      operations_.recycle(*static_cast<Operation*>(context));
    }
  } while (!done() && std::chrono::steady_clock::now() < limit);
}

void OfiChannel::close() noexcept {
  if (!port_->is_open()) {
    return;
  }
  if (provider().is_rxm()) {
    // Over verbs, libfabric 1.17 crashes if a connection closes with a message not yet polled.
    drain_until([this] { return port_->arm(); });
  }
  // An endpoint cannot close while regions are bound to it. Otherwise it goes first, because that
  // ends all use of the regions without waiting for anyone.
  if (provider().binds_regions() && stages_) {
    for (Receive& receive : receives_) {
      (void)fi_cancel(&port_->receiver()->fid, &receive);
    }
    drain_until(
        [this] { return unposted_.size() == receives_.size() && !operations_.has_in_flight(); });
  } else {
    port_->close();
  }
  operations_.release_regions();
  messages_.release_regions();
  port_->close();
}

} // namespace farside::transport::ofi
