#include "transport/ofi/operations.hpp"

#include <algorithm>

namespace farside::transport::ofi {
namespace {

constexpr std::size_t most_bounced = 64;
constexpr std::size_t most_registered = 16;

} // namespace

Operations::Operations(Port& port)
    : port_{port}, share_{std::max<std::size_t>(port.domain().provider().transmit_depth() / 4, 1)},
      bounces_{port, bounce_bytes} {}

Operations::Lease Operations::start(Peer& peer, Waiter& waiter) {
  if (peer.in_flight == share_) {
    return Lease{nullptr, Recycle{this}};
  }
  Operation* const operation =
      free_ != nullptr ? std::exchange(free_, free_->next_free) : &records_.emplace_back();
  operation->waiter = &waiter;
  operation->peer = &peer;
  ++peer.in_flight;
  ++in_flight_;
  return Lease{operation, Recycle{this}};
}

bool Operations::stage(Operation& operation, Operands& operands) {
  if (operands.result.size() + operands.source.size() + operands.expected.size() <= bounce_bytes) {
    return bounce(operation, operands);
  }
  if (registered_ == most_registered) {
    return false;
  }
  // A source may be read-only memory, so it gets no more access than it needs.
  const bool is_read = operands.source.empty();
  const ByteSpan memory = is_read ? ByteSpan{operands.result} : operands.source;
  const std::uint64_t access = is_read ? FI_READ : FI_WRITE;
  const Domain& domain = port_.domain();
  if (registered_ == 0) {
    operation.region = domain.register_memory(memory, access, *port_.transmitter());
  } else if (domain.try_register(memory, access, *port_.transmitter(), operation.region) != 0) {
    return false; // the others may hold all the memory that can be locked
  }
  ++registered_;
  operation.descriptor = fi_mr_desc(operation.region.get());
  return true;
}

bool Operations::bounce(Operation& operation, Operands& operands) {
  if (bounced_ == most_bounced) {
    return false;
  }
  operation.bounce = &bounces_.take();
  ++bounced_;
  operation.descriptor = operation.bounce->descriptor;
  std::byte* next = operation.bounce->memory.get();
  operation.result = std::exchange(operands.result, {next, operands.result.size()});
  next += operands.result.size();
  for (ByteSpan* const input : {&operands.source, &operands.expected}) {
    std::byte* const end = std::copy(input->begin(), input->end(), next);
    *input = {next, end};
    next = end;
  }
  return true;
}

void Operations::finish(Operation& operation, const char* failure) noexcept {
  if (operation.bounce != nullptr && failure == nullptr) {
    std::copy_n(operation.bounce->memory.get(), operation.result.size(), operation.result.data());
  }
  Waiter* const waiter = operation.waiter;
  recycle(operation);
  waiter->finished(failure);
}

void Operations::recycle(Operation& operation) noexcept {
  stop_counting(operation);
  if (operation.bounce != nullptr) {
    bounces_.give(*std::exchange(operation.bounce, nullptr));
  }
  operation.region.reset();
  operation.waiter = nullptr;
  operation.next_free = std::exchange(free_, &operation);
}

void Operations::stop_counting(Operation& operation) noexcept {
  if (Peer* const peer = std::exchange(operation.peer, nullptr)) {
    --peer->in_flight;
    --in_flight_;
    bounced_ -= operation.bounce != nullptr ? 1U : 0U;
    registered_ -= operation.region ? 1U : 0U;
  }
}

void Operations::abandon(const Peer& peer) noexcept {
  for (Operation& operation : records_) {
    if (operation.peer == &peer) {
      stop_counting(operation);
      operation.result = {};
      // Few providers can cancel a transmission, and the engine does not count on it.
      (void)fi_cancel(&port_.transmitter()->fid, static_cast<Context*>(&operation));
    }
  }
}

void Operations::release_regions() noexcept {
  for (Operation& operation : records_) {
    operation.region.reset();
  }
  bounces_.release_regions();
}

} // namespace farside::transport::ofi
