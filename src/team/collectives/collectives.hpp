#pragma once

// The collectives of Team, in bytes. Each throws the same on every rank.

#include "team/collectives/consensus.hpp"

#include <functional>

namespace farside::team {

/// Throws for bad arguments of the next.
void check_reduction(const Roster& roster, const Signature& call, ByteSpan source, ByteSpan result);
/// allreduce, reduce and the two scans. `call.bytes` is the size of the source.
void reduce(Relay& relay, const Signature& call, ByteSpan source, std::span<std::byte> result);
void broadcast(Relay& relay, std::span<std::byte> data, int root);

void alltoall(Relay& relay, ByteSpan source, std::span<std::byte> result, std::size_t element);

using Counts = std::span<const std::size_t>;
void allgatherv(Relay& relay, ByteSpan mine, std::span<std::byte> result, Counts counts,
                std::size_t element);
void alltoallv(Relay& relay, ByteSpan source, Counts sent, std::span<std::byte> result,
               Counts received, std::size_t element);
/// The same for ranks that do not know what they will get. `make_room` hears the counts.
void alltoallv(Relay& relay, ByteSpan source, Counts sent, std::size_t element,
               const std::function<std::span<std::byte>(Counts)>& make_room);

/// Throws if either is a null pointer, or they overlap without being the same where they
/// `may_be_one`.
inline void check_buffers(ByteSpan source, ByteSpan result, bool may_be_one) {
  if ((source.data() == nullptr && !source.empty()) ||
      (result.data() == nullptr && !result.empty())) {
    fail(ErrorCode::invalid_argument, "a buffer is a null pointer");
  }
  const std::less<> before;
  if (!source.empty() && !result.empty() && !(may_be_one && source.data() == result.data()) &&
      before(source.data(), result.data() + result.size()) &&
      before(result.data(), source.data() + source.size())) {
    fail(ErrorCode::invalid_argument, "the source and the result overlap");
  }
}

} // namespace farside::team
