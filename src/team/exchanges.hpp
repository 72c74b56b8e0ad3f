#pragma once

// The exchanges by which ranks agree. Each is collective, and each by letters throws `peer_failed`
// once a rank is lost.

#include "core/bytes.hpp"

#include <functional>
#include <span>
#include <vector>

namespace farside::team {

class Courier;
enum class Tag : std::uint64_t;

/// Gives the records of all who take part.
using Allgather = std::function<std::vector<Bytes>(ByteSpan)>;
/// Makes one record of two. Neither their order nor meeting one twice may matter.
using Merge = std::function<Bytes(ByteSpan, ByteSpan)>;
/// Gives all records merged into one.
using Allreduce = std::function<Bytes(ByteSpan, const Merge&)>;
/// Gives the record of the rank that bids the least. Of equal bids, the lowest rank's wins. A bid
/// has at most 40 bits.
using Auction = std::function<Bytes(std::int64_t bid, ByteSpan)>;

/// Among `ranks`, which include the caller, or the whole team if there are none. In log steps.
std::vector<Bytes> allgather(const Courier& courier, Tag tag, std::span<const int> ranks,
                             ByteSpan mine, const char* call);
/// For records of one size, which it gives side by side.
Bytes allgather_alike(const Courier& courier, ByteSpan mine, const char* call);
/// In log steps, and with one record in each.
Bytes allreduce(const Courier& courier, ByteSpan mine, const Merge& merge, const char* call);
Bytes auction(const Courier& courier, std::int64_t bid, ByteSpan mine, const char* call);
/// In one step, with `partners`, each of whom lists the caller.
std::vector<Bytes> trade(const Courier& courier, std::span<const int> partners, ByteSpan mine,
                         const char* call);

} // namespace farside::team
