#pragma once

#include "data/atomicity.hpp"
#include "transport/backend.hpp"
#include "transport/peer.hpp"
#include "transport/stream/wire.hpp"

#include <atomic>
#include <optional>
#include <span>

namespace farside::transport {

/// Work that the server resumes after each poll while it is parked, under the server's lock.
class Resumable : public Pinned {
public:
  /// May send. False when nothing is left.
  virtual bool resume() = 0;
};

/// Answers other ranks' calls, under the server's lock. It is parked once it has declined one.
class Respondent : public Resumable {
public:
  /// The answer, or nothing to decline. It runs inside a poll, so it must not send.
  virtual std::optional<Bytes> answer(const wire::Call& call, Via via) = 0;
};

/// Takes the letters that nobody asks the mailbox for, under the server's and the first worker's
/// locks. It runs inside a poll, so it must not send.
class Recipient : public Pinned {
public:
  /// False if the letter is malformed.
  virtual bool receive(std::uint64_t tag, Bytes letter) = 0;
};

/// This rank's part of a window, as the server sees it.
class Exposure : public Respondent {
public:
  std::span<std::byte> memory;
  AtomicDomain atomics;
  std::span<std::atomic<std::uint64_t>> signals;
  /// Not 0 once the window is revoked, after which only calls are served.
  const std::atomic<std::int32_t>* revoked = nullptr;
  std::atomic<bool> has_refused = false; ///< something, for that reason
  Recipient* recipient = nullptr;

  /// Another rank's news says so.
  virtual void revoke(int /*by*/) noexcept {}

  /// The address of `bytes` consecutive bytes at `offset`, or null.
  [[nodiscard]] std::byte* locate(std::uint64_t offset, std::uint64_t bytes) const noexcept {
    return offset < memory.size() && bytes <= memory.size() - offset
               ? memory.data() + offset
               : locate_attached(offset, bytes);
  }

private:
  [[nodiscard]] virtual std::byte* locate_attached(std::uint64_t offset,
                                                   std::uint64_t bytes) const noexcept = 0;
};

inline void apply_signal(std::atomic<std::uint64_t>& slot, bool add, std::uint64_t value) noexcept {
  // Pairs with the acquire of whoever reads the slot, who then sees the data.
  if (add) {
    slot.fetch_add(value, std::memory_order_release);
  } else {
    slot.store(value);
  }
}

} // namespace farside::transport
