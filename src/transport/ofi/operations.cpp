#include "transport/ofi/operations.hpp"

#include <algorithm>

namespace farside::transport::ofi {
namespace {

constexpr std::size_t medium_bytes = std::size_t{64} << 10;
constexpr std::size_t most_small = 64;
constexpr std::size_t most_medium = 16;
constexpr std::size_t most_registered = 16;

} // namespace

Operations::Operations(Port& port, bool on_card)
    : port_{port}, small_{{port, small_bytes}, most_small}, medium_{
                                                                {port, on_card ? medium_bytes : 0},
                                                                most_medium} {}

std::size_t Operations::share() const {
  return std::max<std::size_t>(port_.domain().provider().transmit_depth() / 4, 1);
}

void Operations::add_record() {
  const std::size_t offset = records_.size() * slot_bytes % small_bytes;
  if (offset == 0 && port_.domain().provider().wants_registered_blocks()) {
    slots_ = &small_.blocks.take();
  }
  free_ = &records_.emplace_back();
  if (slots_ != nullptr) {
    free_->slot = slots_->memory.get() + offset;
    free_->slot_descriptor = slots_->descriptor;
  }
}

Operation* Operations::start_staged(Peer& peer, Waiter& waiter, Operands& operands) {
  Operation& operation = start(peer, waiter);
  operation.is_staged = true;
  try {
    if (stage(operation, operands)) {
      return &operation;
    }
  } catch (...) {
    recycle(operation);
    throw;
  }
  recycle(operation);
  return nullptr;
}

bool Operations::stage(Operation& operation, Operands& operands) {
  const std::size_t bytes =
      operands.result.size() + operands.source.size() + operands.expected.size();
  if (bytes <= std::max(small_bytes, medium_.blocks.size())) {
    return bounce(operation, operands, bytes <= small_bytes ? small_ : medium_);
  }
  return !port_.domain().provider().registers_local_memory() ||
         register_for_one_use(operation, operands);
}

bool Operations::bounce(Operation& operation, Operands& operands, Bounces& bounces) {
  if (bounces.room == 0) {
    return false;
  }
  operation.bounce = &bounces.blocks.take();
  operation.bounces = &bounces;
  --bounces.room;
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

bool Operations::register_for_one_use(Operation& operation, Operands& operands) {
  if (registered_ == most_registered) {
    return false;
  }
  const bool is_read = operands.source.empty();
  const std::uint64_t access = is_read ? FI_READ : FI_WRITE;
  const auto memory = [&] { return is_read ? ByteSpan{operands.result} : operands.source; };
  const Domain& domain = port_.domain();
  if (domain.try_register(memory(), access, *port_.transmitter(), operation.region) != 0) {
    if (registered_ != 0) {
      return false; // the others may hold all the memory that can be locked
    }
    // A source may be read-only, and the cache of verbs asks for write access whatever it is told.
    operation.copy.assign(operands.source.begin(), operands.source.end());
    operands.source = operation.copy;
    operation.region = domain.register_memory(memory(), access, *port_.transmitter());
  }
  ++registered_;
  operation.descriptor = fi_mr_desc(operation.region.get());
  return true;
}

void Operations::unstage(Operation& operation, bool succeeded) noexcept {
  stop_counting(operation);
  if (Block* const block = std::exchange(operation.bounce, nullptr)) {
    if (succeeded) {
      std::copy_n(block->memory.get(), operation.result.size(), operation.result.data());
    }
    operation.bounces->blocks.give(*block);
  } else {
    operation.region.reset();
    operation.copy = Bytes{};
  }
  operation.descriptor = nullptr;
  operation.is_staged = false;
}

void Operations::stop_counting(Operation& operation) noexcept {
  if (Peer* const peer = std::exchange(operation.peer, nullptr)) {
    ++peer->room;
    if (operation.bounce != nullptr) {
      ++operation.bounces->room;
    } else if (operation.region) {
      --registered_;
    }
  }
}

void Operations::abandon(const Peer& peer) noexcept {
  for (Operation& operation : records_) {
    if (operation.peer == &peer) {
      stop_counting(operation);
      operation.is_staged = true;
      operation.result = {};
      // Few providers can cancel a transmission, and the engine does not count on it.
      (void)fi_cancel(&port_.transmitter()->fid, static_cast<Context*>(&operation));
    }
  }
}

bool Operations::has_in_flight() const noexcept {
  return std::ranges::any_of(records_, [](const Operation& one) { return one.peer != nullptr; });
}

void Operations::release_regions() noexcept {
  for (Operation& operation : records_) {
    operation.region.reset();
  }
  small_.blocks.release_regions();
  medium_.blocks.release_regions();
}

} // namespace farside::transport::ofi
