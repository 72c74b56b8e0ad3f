#include "team/courier.hpp"

#include <algorithm>

namespace farside::sync {

using transport::Stream;
using transport::Wait;

void see_off(transport::Engine& engine, transport::Worker& worker, Stream& stream,
             std::unique_lock<BiasedLock> lock) {
  for (Wait wait{engine, worker};
       stream.route().unfinished != 0 && stream.failure() == nullptr && !engine.hand_over(worker);
       lock.lock()) {
    lock.unlock();
    wait.depend_on(stream.peer());
    wait.step([] { return std::string{"a message waits for a rank that makes no progress"}; });
  }
}

Stream& Courier::send_locked(int rank, Tag tag, ByteSpan letter) const {
  transport::Peer& peer = roster_.peer(rank);
  Stream& stream = engine_.stream(engine_.first_worker(), peer, peer.via());
  if (stream.failure() == nullptr) {
    stream.append_letter(group_, static_cast<std::uint64_t>(tag), letter);
    stream.send();
  }
  return stream;
}

void Courier::send(int rank, Tag tag, ByteSpan letter) const {
  transport::Worker& worker = engine_.first_worker();
  std::unique_lock lock{worker.lock};
  Stream& stream = send_locked(rank, tag, letter);
  see_off(engine_, worker, stream, std::move(lock));
}

std::optional<Bytes> Courier::try_receive(int rank, Tag tag) const {
  const std::scoped_lock lock{engine_.first_worker().lock};
  return engine_.server().mailbox().take(
      {group_, static_cast<std::uint64_t>(tag), roster_.peer(rank).id});
}

std::optional<Bytes> Courier::receive(int rank, Tag tag, const char* call,
                                      const std::function<std::string()>& awaited) const {
  transport::Peer& peer = roster_.peer(rank);
  for (Wait waiting = wait();;) {
    if (auto letter = try_receive(rank, tag); letter || gives_up(waiting, peer.is_lost())) {
      return letter;
    }
    waiting.depend_on(peer);
    waiting.step([&] {
      return text(describe(call), " waits for ", awaited ? awaited() : text("rank ", rank));
    });
  }
}

std::string Courier::describe(const char* call) const {
  return text(call, " on ", subject_.title(), " at rank ", roster_.rank);
}

bool Courier::gives_up(Wait& wait, bool trouble) const {
  if (!wait.is_slow()) {
    return false;
  }
  const std::optional<Error> interruption = subject_.interruption();
  if (!wait.gives_up(trouble || interruption)) {
    return false;
  }
  if (interruption) {
    throw Error{*interruption};
  }
  return true;
}

std::vector<Bytes> Courier::allgather(Tag tag, std::span<const int> ranks, ByteSpan mine,
                                      const char* call) const {
  const std::size_t count = ranks.empty() ? roster_.peers.size() : ranks.size();
  const auto own = static_cast<std::size_t>(
      ranks.empty() ? roster_.rank
                    : std::find(ranks.begin(), ranks.end(), roster_.rank) - ranks.begin());
  const auto rank_at = [&](std::size_t distance) {
    const std::size_t index = (own + distance) % count;
    return ranks.empty() ? static_cast<int>(index) : ranks[index];
  };

  // Bruck's algorithm: `records[i]` is of the member i places after the caller, and each round
  // doubles them. News of a lost rank travels in their place.
  std::vector<Bytes> records;
  records.reserve(count);
  records.emplace_back(mine.begin(), mine.end());
  std::int32_t lost = no_rank;
  for (std::size_t distance = 1; distance < count; distance *= 2) {
    const std::size_t share = std::min(distance, count - distance);
    ByteWriter out;
    out.value(lost);
    for (std::size_t i = 0; lost == no_rank && i < share; ++i) {
      out.bytes(records[i]);
    }
    send(rank_at(count - distance), tag, out.take());

    const std::optional<Bytes> letter = receive(rank_at(distance), tag, call);
    ByteReader in{letter ? ByteSpan{*letter} : ByteSpan{}};
    const std::int32_t reported = letter ? in.value<std::int32_t>() : rank_at(distance);
    lost = lost == no_rank ? reported : lost;
    for (std::size_t i = 0; lost == no_rank && i < share; ++i) {
      records.push_back(in.copy());
    }
  }
  if (lost != no_rank) {
    throw roster_.loss_of(lost, text(call, " failed"));
  }
  std::rotate(records.begin(), records.end() - static_cast<std::ptrdiff_t>(own), records.end());
  return records;
}

std::string list_ranks(std::span<const int> ranks) {
  constexpr std::size_t most = 8;
  std::string list;
  for (const int rank : ranks.first(std::min(ranks.size(), most))) {
    list += text(list.empty() ? "" : ", ", rank);
  }
  return ranks.size() > most ? text(list, " and ", ranks.size() - most, " more") : list;
}

} // namespace farside::sync
