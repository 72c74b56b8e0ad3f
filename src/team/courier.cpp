#include "team/courier.hpp"

#include "team/standstill.hpp"

#include <sched.h>

#include <algorithm>

namespace farside::team {

using transport::Stream;
using transport::Wait;

void see_off(transport::Engine& engine, transport::Worker& worker, Stream& stream,
             std::unique_lock<BiasedLock> lock) {
  for (Wait wait{engine, worker};
       stream.route().unfinished != 0 && stream.failure() == nullptr && !engine.hand_over(worker);
       lock.lock()) {
    lock.unlock();
    wait.depend_on(stream.peer());
    persist([&] {
      wait.step([] { return text("a message waits for a rank that makes no progress"); });
    });
  }
}

transport::Peer* find_peer(transport::Engine& engine, std::uint64_t id) {
  bool known = false;
  transport::Peer& peer = engine.meet(id, [&](transport::Peer& found) { known = found.id != 0; });
  return known ? &peer : nullptr;
}

Stream& post_letter(transport::Engine& engine, transport::Peer& peer, std::uint64_t group,
                    std::uint64_t tag, ByteSpan letter, std::uint8_t flags) {
  Stream& stream =
      *persist([&] { return &engine.stream(engine.first_worker(), peer, peer.via()); });
  if (stream.failure() == nullptr) {
    stream.append_letter(group, tag, letter, flags);
    stream.send();
  }
  return stream;
}

Stream& Courier::send_locked(int rank, Tag tag, ByteSpan letter) const {
  return post_letter(engine_, roster_.peer(rank), group_, static_cast<std::uint64_t>(tag), letter);
}

void Courier::send(int rank, Tag tag, ByteSpan letter) const {
  or_resign(engine_, [&] {
    transport::Worker& worker = engine_.first_worker();
    std::unique_lock lock{worker.lock};
    Stream& stream = send_locked(rank, tag, letter);
    see_off(engine_, worker, stream, std::move(lock));
  });
}

bool Courier::has_letter(int rank, Tag tag) const {
  return engine_.server().mailbox().has(
      {group_, static_cast<std::uint64_t>(tag), roster_.peer(rank).id});
}

std::optional<Bytes> Courier::try_receive(int rank, Tag tag) const {
  return engine_.server().mailbox().take(
      {group_, static_cast<std::uint64_t>(tag), roster_.peer(rank).id});
}

std::optional<Bytes> Courier::receive(int rank, Tag tag, const char* call,
                                      const std::function<std::string()>& awaited,
                                      Parting* parting) const {
  transport::Peer& peer = roster_.peer(rank);
  const auto explain = [&] {
    return text(describe(call), " waits for ", awaited ? awaited() : text("rank ", rank));
  };
  return or_resign(engine_, [&] {
    for (Wait waiting = wait();; persist([&] { waiting.step(explain); })) {
      if (auto letter = try_receive(rank, tag);
          letter || gives_up(waiting, peer.is_lost(), parting)) {
        return letter;
      }
      waiting.depend_on(peer);
    }
  });
}

bool Courier::await(int rank, const char* call, const std::function<bool()>& is_done,
                    const std::function<std::string()>& awaited) const {
  transport::Peer& peer = roster_.peer(rank);
  const auto explain = [&] {
    return text(describe(call), " waits for ", awaited ? awaited() : text("rank ", rank));
  };
  return or_resign(engine_, [&] {
    for (Wait waiting = wait(); !is_done(); persist([&] { waiting.step(explain); })) {
      if (gives_up(waiting, peer.is_lost())) {
        return false;
      }
      waiting.depend_on(peer);
    }
    return true;
  });
}

int Courier::find_lost(int rank) const noexcept {
  const bool any = rank == any_rank;
  for (int each = any ? 0 : rank; each < (any ? roster_.size() : rank + 1); ++each) {
    engine_.watch(roster_.peer(each));
    if (roster_.peer(each).is_lost()) {
      return each;
    }
  }
  return no_rank;
}

void Courier::poll() const {
  if (!engine_.progress(engine_.first_worker()) && engine_.is_crowded()) {
    ::sched_yield();
  }
}

void Courier::attend(const Wait& wait) const { pass_probe_on(*this, wait, false); }

bool Courier::gives_up(Wait& wait, bool trouble, Parting* parting) const {
  if (!wait.is_slow()) {
    return false;
  }
  if (parting != nullptr) {
    parting->check(wait);
  } else {
    attend(wait);
  }
  const std::optional<Error> interruption = persist([this] { return subject_.interruption(); });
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
  return or_resign(engine_, [&] { return gather_in_rounds(tag, ranks, mine, call); });
}

std::vector<Bytes> Courier::gather_in_rounds(Tag tag, std::span<const int> ranks, ByteSpan mine,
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
  persist([&] { records.reserve(count); });
  records.push_back(copy_bytes(mine));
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

} // namespace farside::team
