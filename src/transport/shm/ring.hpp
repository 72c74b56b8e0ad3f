#pragma once

// A queue of messages in shared memory, with many writers and one reader.
//
// A record is a header and a message, on cache lines of its own. The reader polls the header at
// its head, so a small message reaches it in the one transfer of that line. Positions count bytes
// for ever; a header's stamp is its position mixed with a secret, which nothing left from an
// earlier lap can equal, so nobody has to clear the ring. A record that starts near the end runs
// on into a spare tail, and the next one starts the new lap.

#include "core/align.hpp"
#include "core/bytes.hpp"
#include "core/os/process_id.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace farside::transport::shm {

/// The layout of the shared memory, which starts as zeros.
struct Ring {
  static constexpr std::size_t max_message = std::size_t{32} << 10;
  static constexpr std::size_t capacity = std::size_t{512} << 10;
  static constexpr std::size_t line = 64;
  /// Processors fetch lines in pairs.
  static constexpr std::size_t spacing = 2 * line;

  struct Record {
    std::atomic<std::uint64_t> stamp;
    std::atomic<std::uint32_t> bytes;
  };
  static constexpr std::size_t header_bytes = sizeof(std::uint64_t) + sizeof(std::uint32_t);

  /// Where the record after one at `position` with a message of `bytes` starts.
  static constexpr std::uint64_t after(std::uint64_t position, std::size_t bytes) noexcept {
    return std::min(position + align_up(header_bytes + bytes, spacing),
                    align_down(position, capacity) + capacity);
  }
  /// Stays inside the ring whatever `position` is.
  std::byte* at(std::uint64_t position) noexcept {
    return records + align_down(position % capacity, spacing);
  }
  Record& record(std::uint64_t position) noexcept {
    return *reinterpret_cast<Record*>(at(position));
  }
  [[nodiscard]] std::uint64_t stamp_for(std::uint64_t position) const noexcept {
    return position ^ secret;
  }

  // Only writers touch this line. The lock guards the two positions.
  alignas(spacing) std::atomic<ProcessId> lock_holder;
  std::uint64_t tail;
  std::uint64_t known_head;

  // Writers look here only when `known_head` says that the ring is full.
  alignas(spacing) std::atomic<std::uint64_t> head;

  // Everybody reads this line, and it changes only when the reader sleeps.
  alignas(spacing) std::atomic<std::uint64_t> nap; ///< the number of the reader's sleep, or 0
  std::uint64_t secret;                            ///< odd, so that no stamp is 0

  alignas(spacing) std::byte records[capacity + max_message];
};

class RingWriter {
public:
  explicit RingWriter(Ring& ring) noexcept : ring_{ring} {}

  /// False if the ring is full or another writer is at work. At most `Ring::max_message` bytes.
  bool try_write(ByteSpan message);

  /// Calls `wake` if the reader sleeps. The nap ends only afterwards, so if this process is
  /// killed in between, the next writer wakes the reader.
  template <class Wake> void wake_reader(Wake&& wake) {
    // Sequentially consistent with the stamp's store; see RingReader::begin_nap.
    if (std::uint64_t nap = ring_.nap.load(); nap != 0) [[unlikely]] {
      wake();
      ring_.nap.compare_exchange_strong(nap, 0);
    }
  }

private:
  bool try_lock();
  bool take_over_from(ProcessId holder);
  bool has_room_until(std::uint64_t end) noexcept;

  Ring& ring_;
  ProcessId self_ = own_process();
  unsigned refusals_ = 0;
};

class RingReader {
public:
  /// Comes before any writer.
  explicit RingReader(Ring& ring);

  [[nodiscard]] bool has_message() const noexcept {
    // Pairs with the writer's store of the stamp, which follows the message.
    return next_->stamp.load(std::memory_order_acquire) == next_stamp_;
  }
  /// After `has_message`. Valid until `pop`. Throws `transport` if the length is impossible.
  ByteSpan front();
  void pop(ByteSpan front) noexcept;

  /// Asks writers to wake this reader. False if there is a message already.
  bool begin_nap() noexcept;

private:
  void move_to(std::uint64_t position) noexcept;

  Ring& ring_;
  const Ring::Record* next_ = nullptr;
  std::uint64_t next_stamp_ = 0;
  std::uint64_t head_ = 0;
  std::uint64_t naps_ = 0;
};

} // namespace farside::transport::shm
