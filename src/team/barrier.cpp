#include "team/barrier.hpp"

#include "team/collectives/roll_call.hpp"
#include "team/standstill.hpp"

#include <algorithm>

namespace farside::team {

static_assert(std::atomic<Deed>::is_always_lock_free);

void Barrier::pass(const char* call, Deed::Kind kind) {
  if (breach_) [[unlikely]] {
    fail_for(breach_, call);
  }
  if (const int lost = courier_.roster().broken_by.load(std::memory_order_relaxed); lost != no_rank)
      [[unlikely]] {
    fail_for({Deed::Kind::is_lost, lost}, call);
  }
  ++passes_;
  if (kind != Deed::Kind::none && !courier_.engine().has_resigned()) [[unlikely]] {
    part(call, kind);
  } else {
    meet(call, nullptr);
  }
}

void Barrier::break_for(Deed breach) noexcept {
  Deed unbroken{};
  words_.broken_by.compare_exchange_strong(unbroken, breach);
}

void Barrier::part(const char* call, Deed::Kind kind) {
  Parting parting{courier_, call};
  Deed nobody{};
  words_.first_parting.compare_exchange_strong(nobody, {kind, courier_.roster().rank});
  words_.last_pass = passes_;
  ++words_.partings;
  meet(call, &parting);
}

void Barrier::meet(const char* call, Parting* parting) {
  const Roster& roster = courier_.roster();
  or_resign(courier_.engine(), [&] {
    courier_.engine().show_order_with_server();
    Deed breach = words_.broken_by.load(std::memory_order_relaxed);
    if (!breach) {
      // The others may not know yet that this rank has left, and must not count it.
      breach = courier_.engine().has_resigned() ? Deed{Deed::Kind::is_lost, roster.rank}
                                                : within_node(call, parting);
    }
    if (roster.leads() && roster.spans_nodes()) {
      breach = between_nodes(breach, call, parting);
      if (!breach) {
        words_.released.store(passes_, std::memory_order_release);
      }
    }
    courier_.engine().show_order_with_server();
    if (breach) [[unlikely]] {
      fail_for(breach, call);
    }
  });
}

Deed Barrier::parting_in_this_pass() const noexcept {
  return words_.last_pass.load(std::memory_order_acquire) == passes_ ? words_.first_parting.load()
                                                                     : Deed{};
}

Deed Barrier::within_node(const char* call, Parting* parting) {
  const Roster& roster = courier_.roster();
  const std::size_t ranks = roster.node_ranks.size();
  words_.arrivals.fetch_add(1);
  if (!roster.leads() && roster.spans_nodes()) {
    return await(words_.released, passes_, call, parting);
  }
  if (const Deed breach = await(words_.arrivals, passes_ * ranks, call, parting)) {
    return breach;
  }
  return parting != nullptr && words_.partings == ranks ? Deed{} : parting_in_this_pass();
}

Deed Barrier::await(const std::atomic<std::uint64_t>& word, std::uint64_t value, const char* call,
                    Parting* parting) {
  const Roster& roster = courier_.roster();
  const auto reached = [&] { return word.load(std::memory_order_acquire) >= value; };
  if (reached()) {
    return {};
  }
  RollCall roll{courier_, call};
  for (transport::Wait wait = courier_.wait(); !reached();) {
    if (wait.is_slow()) {
      roll.attend(wait);
      // A mismatch is told without waiting for all, since some may never come.
      Deed breach = words_.broken_by;
      if (!breach && parting == nullptr) {
        breach = parting_in_this_pass();
      }
      const auto gone = std::find_if(roster.node_ranks.begin(), roster.node_ranks.end(),
                                     [&](int rank) { return roster.is_lost(rank); });
      if (!breach && gone != roster.node_ranks.end()) {
        breach = {Deed::Kind::is_lost, *gone};
      }
      if (const int reported = courier_.reported_loss(); !breach && reported != no_rank) {
        breach = {Deed::Kind::is_lost, reported};
      }
      if (courier_.gives_up(wait, static_cast<bool>(breach), parting) && !reached()) {
        return breach;
      }
    }
    persist([&] { wait.step([&] { return roll.explain(no_rank); }); });
  }
  return {};
}

Deed Barrier::between_nodes(Deed breach, const char* call, Parting* parting) {
  const Roster& roster = courier_.roster();
  const int count = roster.node_count();
  Tally tally{{}, parting != nullptr ? words_.first_parting.load() : Deed{}, parting == nullptr};
  if (breach.kind == Deed::Kind::is_lost) {
    tally.loss = breach;
  } else if (breach) {
    tally = {{}, breach, 1};
  }
  // A leader that knows of a breach still plays every round, to pass the news on. The usual
  // tally goes as an empty letter.
  for (int distance = 1; distance < count; distance *= 2) {
    courier_.send(roster.leader_of((roster.node + distance) % count), Tag::barrier,
                  tally.loss || tally.parting ? std::as_bytes(std::span{&tally, 1}) : ByteSpan{});
    const int from = roster.leader_of((roster.node + count - distance) % count);
    const auto [letter, lost] = courier_.meet(from, Tag::barrier, call, parting);
    const Tally heard = lost != no_rank  ? Tally{{Deed::Kind::is_lost, lost}, {}, 0}
                        : letter.empty() ? Tally{{}, {}, 1}
                                         : ByteReader{letter}.value<Tally>();
    tally.loss = tally.loss ? tally.loss : heard.loss;
    if (heard.parting && (!tally.parting || heard.parting.rank < tally.parting.rank)) {
      tally.parting = heard.parting;
    }
    tally.some_stay |= heard.some_stay;
  }
  return tally.breach();
}

void Barrier::fail_for(Deed breach, const char* call) {
  break_for(breach);
  breach_ = breach;
  const std::string what = text(courier_.describe(call), " failed");
  if (breach.kind == Deed::Kind::is_lost) {
    courier_.report_loss(breach.rank);
    throw courier_.roster().loss_of(breach.rank, what);
  }
  throw blame(breach.rank, ErrorCode::synchronization, what, ": rank ", breach.rank, " called ",
              breach.kind == Deed::Kind::frees ? "free" : "shutdown", " where another called ",
              usual_call_, "; did it return early?");
}

} // namespace farside::team
