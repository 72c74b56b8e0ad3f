#include "sync/lock/arbitration.hpp"

#include <algorithm>
#include <chrono>

namespace farside::sync {
namespace {

using namespace std::chrono_literals;
using detail::Query;
using detail::Question;
using Clock = std::chrono::steady_clock;

/// How long a lock-all gives way to waiting writers. It must not for ever: they may be waiting
/// for another holder, who waits for this one.
constexpr auto courtesy = 2ms;
constexpr auto longest_pause = 20ms;

} // namespace

Ruling Arbitration::ask(const Query& query, const char* call) const {
  return ByteReader{port_.ask(0, query, call).text}.value<Ruling>();
}

std::optional<Bytes> Arbitration::ask_if_alive(int rank, const Query& query,
                                               const char* call) const {
  try {
    return port_.ask(rank, query, call).text;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::peer_failed) {
      throw;
    }
    return std::nullopt;
  }
}

template <class Ask> Ruling Arbitration::insist(const char* call, Ask ask) const {
  Ruling ruling = ask(Clock::duration{});
  if (ruling.granted != 0) [[likely]] {
    return ruling;
  }
  const transport::ChoreBlock block;
  const team::Roster& roster = courier_.roster();
  const Clock::time_point start = Clock::now();
  Clock::time_point next = start;
  for (transport::Wait wait = courier_.wait(); ruling.granted == 0;) {
    const int obstacle = ruling.obstacle;
    if (roster.has(obstacle)) {
      wait.depend_on(roster.peer(obstacle));
    }
    if (courier_.gives_up(wait, roster.has(obstacle) && roster.peer(obstacle).is_lost())) {
      fail_poisoned(courier_, "the lock-all", obstacle);
    }
    wait.step([&] {
      return text(courier_.describe(call), " waits for rank ", obstacle, ", which has all locks");
    });
    if (const Clock::time_point now = Clock::now(); now >= next) {
      ruling = ask(now - start);
      next = now + std::min<Clock::duration>((now - start) / 8, longest_pause);
    }
  }
  return ruling;
}

Generation Arbitration::await_permit(int rank) const {
  const int node = courier_.roster().node_of(rank);
  return insist("lock", [&](Clock::duration /*waited*/) { return ask_permit(node); }).generation;
}

Ruling Arbitration::ask_permit(int node) const {
  const team::Roster& roster = courier_.roster();
  if (is_local()) {
    // A lock-all sets its flag and then takes a later generation than the one that it finds. If
    // we miss its flag, its generation is thus later than the one that we have read before.
    const Generation generation = node_locks_.permit().generation();
    for (const int rank : roster.node_ranks) {
      if (holds_all(rank)) {
        return {.obstacle = rank};
      }
    }
    return {.generation = generation, .granted = 1};
  }
  const auto answer =
      ask_if_alive(0, {Question::ask_permit, static_cast<std::uint64_t>(node)}, "lock");
  return answer ? ByteReader{*answer}.value<Ruling>() : ask_survivors();
}

Ruling Arbitration::ask_survivors() const {
  // Once every rank has lost the arbiter and the holders have left, no lock-all can come. If some
  // rank goes on reaching it, only our own connection has broken, and no permit would be safe.
  const team::Roster& roster = courier_.roster();
  const auto patience = 2 * courier_.engine().settings().peer_timeout + 2s;
  transport::Wait wait = courier_.wait();
  for (int rank = 0; rank < roster.size(); wait.step()) {
    const auto answer = ask_if_alive(rank, {Question::standing}, "lock");
    switch (answer ? ByteReader{*answer}.value<Standing>() : Standing::clear) {
    case Standing::clear: ++rank; break;
    case Standing::holds_all: return {.obstacle = rank};
    case Standing::reaches_arbiter:
      if (wait.elapsed() > patience) {
        throw roster.loss_of(0, courier_.describe("lock") + " failed, since it needs a permit");
      }
    }
  }
  return {.generation = Permit::for_good, .granted = 1};
}

void Arbitration::note_waiting_writer(bool waits) const {
  if (is_local()) {
    segments_.header->writers_waiting += waits ? 1U : ~0U;
  } else {
    port_.tell(0, {Question::writer_waits, waits ? 1U : 0U});
  }
}

Ruling Arbitration::claim_all() const {
  const int own = courier_.roster().rank;
  return insist("lock_all", [&](Clock::duration waited) -> Ruling {
    const bool gives_way = waited < courtesy;
    if (is_local() && gives_way && segments_.header->writers_waiting != 0) {
      return {};
    }
    holds_all(own) = true;
    if (is_local()) {
      return {.generation = node_locks_.permit().generation() + 1, .granted = 1, .node_count = 1};
    }
    return ask({Question::claim_all, gives_way ? 1U : 0U}, "lock_all");
  });
}

Ruling Arbitration::permits_taken(const Ruling& last) const {
  return is_local() ? Ruling{} : ask({Question::permits_taken, last.node_count}, "lock_all");
}

void Arbitration::release_all() const {
  courier_.engine().show_order_with_server();
  holds_all(courier_.roster().rank).store(false, std::memory_order_release);
  if (!is_local()) {
    port_.tell(0, {Question::release_all});
  }
}

int Arbitration::withdraw_permit(int node, Generation generation) const {
  const team::Roster& roster = courier_.roster();
  if (node == roster.node) {
    return node_locks_.withdraw_permit(generation);
  }
  const int leader = roster.leader_of(node);
  for (int rank = leader; rank < roster.size(); ++rank) { // any rank of the node can do it
    if (roster.node_of(rank) != node) {
      continue;
    }
    if (const auto answer =
            ask_if_alive(rank, {Question::withdraw_permit, generation}, "lock_all")) {
      return ByteReader{*answer}.value<int>();
    }
  }
  // Lost to us need not mean dead, so writers may still be at work there.
  throw roster.loss_of(leader, courier_.describe("lock_all") + " failed");
}

} // namespace farside::sync
