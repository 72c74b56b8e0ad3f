#include "transport/shm/ring.hpp"

#include "core/os/random.hpp"
#include "core/text.hpp"
#include "memory/file_handle.hpp"

#include <cstring>

namespace farside::transport::shm {
namespace {

/// Asking the kernel about a process costs as much as this many attempts at the lock.
constexpr unsigned refusals_between_checks = 64;

/// The reader's polling keeps pulling the header's line away, so that line is written last and
/// in one go.
void copy_message(std::byte* to, ByteSpan message) noexcept {
  constexpr std::size_t beside_header = Ring::line - Ring::header_bytes;
  if (message.size() >= beside_header) {
    std::memcpy(to + beside_header, message.data() + beside_header, message.size() - beside_header);
    std::memcpy(to, message.data(), beside_header);
  } else {
    std::copy(message.begin(), message.end(), to);
  }
}

} // namespace

bool RingWriter::try_write(ByteSpan message) {
  if (!try_lock()) {
    return false;
  }
  const std::uint64_t position = ring_.tail;
  const std::uint64_t end = Ring::after(position, message.size());
  const bool room = has_room_until(end);
  if (room) {
    Ring::Record& record = ring_.record(position);
    copy_message(ring_.at(position) + Ring::header_bytes, message);
    record.bytes.store(static_cast<std::uint32_t>(message.size()), std::memory_order_relaxed);
    record.stamp.store(ring_.stamp_for(position));
    // A writer may be killed anywhere, and must not leave a tail beyond an unstamped record.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    ring_.tail = end;
  }
  ring_.lock_holder.store(ProcessId::none, std::memory_order_release);
  return room;
}

bool RingWriter::try_lock() {
  ProcessId holder = ProcessId::none;
  return ring_.lock_holder.compare_exchange_strong(holder, self_, std::memory_order_acquire) ||
         (++refusals_ % refusals_between_checks == 0 && take_over_from(holder));
}

bool RingWriter::take_over_from(ProcessId holder) {
  if (!has_ended(holder) ||
      !ring_.lock_holder.compare_exchange_strong(holder, self_, std::memory_order_acquire)) {
    return false;
  }
  // The dead writer's record is either stamped, and then whole, or will be written over.
  const Ring::Record& last = ring_.record(ring_.tail);
  if (last.stamp.load() == ring_.stamp_for(ring_.tail)) {
    ring_.tail = Ring::after(ring_.tail, last.bytes.load(std::memory_order_relaxed));
  }
  return true;
}

bool RingWriter::has_room_until(std::uint64_t end) noexcept {
  if (end - ring_.known_head > Ring::capacity) {
    // Pairs with `pop`: the reader has finished with everything before its head.
    ring_.known_head = ring_.head.load(std::memory_order_acquire);
  }
  return end - ring_.known_head <= Ring::capacity;
}

RingReader::RingReader(Ring& ring) : ring_{ring} {
  ring_.secret = random_word() | 1;
  move_to(0);
}

ByteSpan RingReader::front() {
  const std::size_t bytes = next_->bytes.load(std::memory_order_relaxed);
  if (bytes > Ring::max_message) {
    fail(ErrorCode::transport, "a message in shared memory claims ", bytes,
         " bytes, and the most is ", Ring::max_message,
         "; some rank of this host has written over farside's memory");
  }
  return {ring_.at(head_) + Ring::header_bytes, bytes};
}

void RingReader::pop(ByteSpan front) noexcept {
  move_to(Ring::after(head_, front.size()));
  ring_.head.store(head_, std::memory_order_release);
}

bool RingReader::begin_nap() noexcept {
  // A writer stamps and then reads `nap`. This is the reverse, so one of the two sees the other.
  ring_.nap.store(++naps_);
  if (next_->stamp.load() != next_stamp_) {
    return true;
  }
  ring_.nap.store(0, std::memory_order_relaxed);
  return false;
}

void RingReader::move_to(std::uint64_t position) noexcept {
  head_ = position;
  next_ = &ring_.record(position);
  next_stamp_ = ring_.stamp_for(position);
  // The look that follows the next small message would miss the cache, and hold up its reply.
  __builtin_prefetch(ring_.at(position + Ring::spacing));
}

} // namespace farside::transport::shm
