#include "team/courier.hpp"

#include "team/collectives/roll_call.hpp"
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
      {group_, static_cast<std::uint64_t>(tag), roster_.id_of(rank)});
}

std::optional<Bytes> Courier::try_receive(int rank, Tag tag) const {
  return engine_.server().mailbox().take(
      {group_, static_cast<std::uint64_t>(tag), roster_.id_of(rank)});
}

std::optional<Bytes> Courier::receive(int rank, Tag tag, const char* call,
                                      const std::function<std::string()>& awaited) const {
  transport::Peer& peer = roster_.peer(rank);
  const auto explain = [&] {
    return text(describe(call), " waits for ", awaited ? awaited() : text("rank ", rank));
  };
  return or_resign(engine_, [&] {
    for (Wait waiting = wait();; persist([&] { waiting.step(explain); })) {
      if (auto letter = try_receive(rank, tag); letter || gives_up(waiting, peer.is_lost())) {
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

Courier::Arrival Courier::meet(int rank, Tag tag, const char* call, Parting* parting) const {
  return or_resign(engine_, [&]() -> Arrival {
    transport::Peer& peer = roster_.peer(rank);
    RollCall roll{*this, call};
    const auto explain = [&] { return roll.explain(rank); };
    for (Wait waiting = wait();; persist([&] { waiting.step(explain); })) {
      if (auto letter = try_receive(rank, tag)) {
        return {std::move(*letter)};
      }
      if (waiting.is_slow()) {
        waiting.depend_on(peer);
        roll.attend(waiting);
        // A report comes first: the rank that we wait for may have left because of it.
        const int reported = reported_loss();
        const int lost = reported == no_rank && peer.is_lost() ? rank : reported;
        if (gives_up(waiting, lost != no_rank, parting)) {
          return {{}, lost};
        }
      }
    }
  });
}

void Courier::report_loss(int lost) const {
  if (int nobody = no_rank; !roster_.broken_by.compare_exchange_strong(nobody, lost)) {
    return;
  }
  const bool spreads = roster_.overlay && roster_.overlay->is_open;
  if (spreads) {
    engine_.spread(*roster_.overlay, {transport::News::Kind::broken, lost});
  }
  // One that has only heard of it tells others too, since the first may have died on the way.
  const bool is_echo = !roster_.is_large() && !roster_.is_few() && reported_loss() != no_rank;
  const std::vector<int> hearers = persist([&] {
    return spreads   ? roster_.node_ranks
           : is_echo ? transport::links_of(roster_.rank, roster_.size())
                     : roster_.acquaintances();
  });
  const Courier reporter{engine_, roster_, roster_.group, subject_};
  for (const int rank : hearers) {
    if (rank != roster_.rank) {
      reporter.send(rank, Tag::loss, std::as_bytes(std::span{&lost, 1}));
    }
  }
}

int Courier::reported_loss() const {
  if (roster_.reported == no_rank) {
    const auto letter =
        engine_.server().mailbox().take_any(roster_.group, static_cast<std::uint64_t>(Tag::loss));
    if (const int lost = letter            ? ByteReader{*letter}.value<int>()
                         : roster_.overlay ? roster_.overlay->broken_by.load()
                                           : no_rank;
        lost != no_rank) {
      roster_.reported = lost;
    }
  }
  return roster_.reported;
}

int Courier::find_lost(int rank) const {
  const bool any = rank == any_rank;
  if (any && roster_.overlay) {
    engine_.directory().keep_vigil(*roster_.overlay);
    return engine_.has_resigned() ? (roster_.rank + 1) % roster_.size()
                                  : roster_.overlay->lost.load();
  }
  for (int each = any ? 0 : rank; each < (any ? roster_.size() : rank + 1); ++each) {
    engine_.watch(roster_.peer(each));
    if (roster_.is_lost(each)) {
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
    subject_.raise(*interruption);
  }
  return true;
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
