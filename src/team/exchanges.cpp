#include "team/exchanges.hpp"

#include "team/courier.hpp"

#include <algorithm>

namespace farside::team {
namespace {

/// Runs `work`, which returns a rank that it has found lost, or `no_rank`.
template <class Work> void as_collective(const Courier& courier, const char* call, Work work) {
  const Roster& roster = courier.roster();
  or_resign(courier.engine(), [&] {
    int lost = roster.broken_by;
    try {
      lost = lost != no_rank ? lost : work();
    } catch (const Error&) { // its letters are left unread, so there can be no further exchange
      courier.report_loss(roster.rank);
      throw;
    }
    if (lost != no_rank) [[unlikely]] {
      courier.report_loss(lost);
      throw roster.loss_of(lost, text(call, " failed"));
    }
  });
}

/// Bruck's pattern: in each round a rank hears from the one at twice the last distance after it.
/// `write` and `read` get how many ranks' records are news to the receiver. Word of a lost rank
/// travels in their place.
template <class Write, class Read>
void in_rounds(const Courier& courier, Tag tag, std::span<const int> ranks, const char* call,
               Write write, Read read) {
  const Roster& roster = courier.roster();
  const std::size_t count = ranks.empty() ? roster.count() : ranks.size();
  const auto own = static_cast<std::size_t>(
      ranks.empty() ? roster.rank : std::ranges::find(ranks, roster.rank) - ranks.begin());
  const auto rank_at = [&](std::size_t distance) {
    const std::size_t index = (own + distance) % count;
    return ranks.empty() ? static_cast<int>(index) : ranks[index];
  };
  as_collective(courier, call, [&] {
    std::int32_t lost = no_rank;
    for (std::size_t distance = 1; distance < count; distance *= 2) {
      const std::size_t share = std::min(distance, count - distance);
      ByteWriter out;
      out.value(lost);
      if (lost == no_rank) {
        write(out, share);
      }
      courier.send(rank_at(count - distance), tag, out.take());
      if (lost != no_rank) {
        continue;
      }
      const Courier::Arrival arrival = courier.meet(rank_at(distance), tag, call);
      ByteReader in{arrival.letter};
      lost = arrival.lost != no_rank ? arrival.lost : in.value<std::int32_t>();
      if (lost == no_rank) {
        read(in, share);
      }
    }
    return lost;
  });
}

} // namespace

std::vector<Bytes> allgather(const Courier& courier, Tag tag, std::span<const int> ranks,
                             ByteSpan mine, const char* call) {
  const Roster& roster = courier.roster();
  std::vector<Bytes> records; // the first is the caller's, and the rest follow in a circle
  or_resign(courier.engine(), [&] {
    persist([&] { records.reserve(ranks.empty() ? roster.count() : ranks.size()); });
    records.push_back(copy_bytes(mine));
  });
  in_rounds(
      courier, tag, ranks, call,
      [&](ByteWriter& out, std::size_t share) {
        for (const Bytes& record : std::span{records}.first(share)) {
          out.bytes(record);
        }
      },
      [&](ByteReader& in, std::size_t share) {
        for (std::size_t i = 0; i < share; ++i) {
          records.push_back(in.copy());
        }
      });
  const auto own =
      ranks.empty() ? roster.rank : std::ranges::find(ranks, roster.rank) - ranks.begin();
  std::rotate(records.begin(), records.end() - own, records.end());
  return records;
}

Bytes allgather_alike(const Courier& courier, ByteSpan mine, const char* call) {
  const Roster& roster = courier.roster();
  Bytes all;
  or_resign(courier.engine(), [&] { persist([&] { all.reserve(roster.count() * mine.size()); }); });
  all.assign(mine.begin(), mine.end());
  in_rounds(
      courier, Tag::gather, {}, call,
      [&](ByteWriter& out, std::size_t share) {
        out.bytes(ByteSpan{all}.first(share * mine.size()));
      },
      [&](ByteReader& in, std::size_t share) {
        const ByteSpan more = in.bytes();
        if (more.size() != share * mine.size()) {
          fail(ErrorCode::synchronization, courier.describe(call), " has met another call");
        }
        all.insert(all.end(), more.begin(), more.end());
      });
  std::rotate(all.begin(), all.end() - roster.rank * std::ssize(mine), all.end());
  return all;
}

Bytes allreduce(const Courier& courier, ByteSpan mine, const Merge& merge, const char* call) {
  Bytes known = or_resign(courier.engine(), [&] { return copy_bytes(mine); });
  in_rounds(
      courier, Tag::gather, {}, call,
      [&](ByteWriter& out, std::size_t /*share*/) { out.bytes(known); },
      [&](ByteReader& in, std::size_t /*share*/) { known = merge(known, in.bytes()); });
  return known;
}

Bytes auction(const Courier& courier, std::int64_t bid, ByteSpan mine, const char* call) {
  const auto lesser = [](ByteSpan one, ByteSpan other) {
    const auto bid_in = [](ByteSpan record) { return ByteReader{record}.value<std::int64_t>(); };
    return copy_bytes(bid_in(one) <= bid_in(other) ? one : other);
  };
  return or_resign(courier.engine(), [&] {
    const std::int64_t unique = bid * most_ranks + courier.roster().rank;
    Bytes won = allreduce(courier, ByteWriter{}.value(unique).append(mine).take(), lesser, call);
    won.erase(won.begin(), won.begin() + sizeof unique);
    return won;
  });
}

std::vector<Bytes> trade(const Courier& courier, std::span<const int> partners, ByteSpan mine,
                         const char* call) {
  const int own = courier.roster().rank;
  std::vector<Bytes> records;
  as_collective(courier, call, [&] {
    persist([&] { records.reserve(partners.size()); });
    for (const int partner : partners) {
      if (partner != own) {
        courier.send(partner, Tag::trade, mine);
      }
    }
    for (const int partner : partners) {
      Courier::Arrival arrival = partner != own ? courier.meet(partner, Tag::trade, call)
                                                : Courier::Arrival{copy_bytes(mine)};
      if (arrival.lost != no_rank) {
        return arrival.lost;
      }
      records.push_back(std::move(arrival.letter));
    }
    return no_rank;
  });
  return records;
}

} // namespace farside::team
