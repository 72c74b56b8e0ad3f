#pragma once

#include "transport/stream/wire.hpp"

#include <cstdint>

namespace farside::detail {

/// What a `wire::Call` can ask of a window at another rank, with its `first` and `second`.
enum class Question : std::uint32_t {
  keys,  ///< answers that of the segment, for the back end that asks, and that of the control words
  pin,   ///< offset and bytes. Answers the region's offset and key, or nothing
  unpin, ///< the region's offset
  lease, ///< an offset. Answers its region's offset, size and key, or nothing
  recall, ///< a leased region's offset. The answer is empty once the lessee touches it no more
  revoke, ///< who did. The answer is empty once the target touches others' memory no more

  // For the LockServer.
  lock,            ///< a LockRequest and a tag. If it is declined, the outcome follows as a letter
  unlock,          ///< a LockMode
  holders,         ///< answers who holds the lock, for a stall report
  withdraw_permit, ///< a generation. Answers a rank of the node that is locked exclusively
  standing,        ///< answers a Standing, for a writer that has lost the arbiter
  ledger,          ///< a rank and a Claim. Answers a Ledger::Counts

  // For the Arbiter, at rank 0. Each answers a Ruling.
  claim_all,     ///< whether to give way to waiting writers
  permits_taken, ///< how many of the nodes last named have lost their permits
  release_all,
  ask_permit,   ///< a node
  writer_waits, ///< 1 when it starts to, 0 when it has the lock
};

/// A question, before it is known who asks.
struct Query {
  Question question;
  std::uint64_t first = 0;
  std::uint64_t second = 0;

  [[nodiscard]] transport::wire::Call from(int rank) const noexcept {
    return {static_cast<std::uint32_t>(question), rank, first, second};
  }
};

} // namespace farside::detail
