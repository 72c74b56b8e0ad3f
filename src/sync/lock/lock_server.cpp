#include "sync/lock/lock_server.hpp"

#include "core/invariant.hpp"
#include "window/question.hpp"

namespace farside::sync {

using detail::Question;
namespace wire = transport::wire;

LockServer::LockServer(const detail::Segments& segments, const team::Courier& courier,
                       const detail::Health& health, const NodeLocks& node_locks, Ledger& ledger,
                       bool permits)
    : own_{*segments.find(courier.roster().rank)}, header_{*segments.header}, courier_{courier},
      health_{health}, node_locks_{node_locks}, ledger_{ledger},
      arbiter_{permits && courier.roster().rank == 0 && courier.roster().spans_nodes()
                   ? courier.roster().node_count()
                   : 0} {
  if (permits && courier.roster().leads()) { // the leader has zeroed the header, and before this
    node_locks.permit().grant(0);
  }
}

std::optional<Bytes> LockServer::answer(const wire::Call& call, transport::Via /*via*/) {
  FARSIDE_ASSERT(courier_.engine().server().lock.is_held());
  switch (static_cast<Question>(call.question)) {
  case Question::lock:
    if (request(call.rank, LockRequest::decode(call.first), static_cast<team::Tag>(call.second))) {
      return Bytes{};
    }
    return std::nullopt;
  case Question::unlock:
    unlock(call.rank, call.first == 0 ? LockMode::exclusive : LockMode::shared);
    return Bytes{};
  case Question::holders:
    return ByteWriter{}.string(node_locks_.describe_holders(own_, readers())).take();
  case Question::withdraw_permit:
    return ByteWriter{}.value(node_locks_.withdraw_permit(call.first)).take();
  case Question::standing: return ByteWriter{}.value(standing()).take();
  case Question::ledger:
    return ByteWriter{}
        .value(ledger_.counts(static_cast<int>(call.first), static_cast<Claim>(call.second)))
        .take();
  case Question::release_all: arbiter_.release_all(call.rank); return Bytes{};
  case Question::writer_waits:
    header_.writers_waiting += call.first != 0 ? 1U : ~0U;
    return Bytes{};
  default: {
    Bytes answer(sizeof(Ruling)); // first, so that a shortage leaves the arbiter as it was
    const Ruling ruling = arbitrate(call);
    std::memcpy(answer.data(), &ruling, sizeof ruling);
    return answer;
  }
  }
}

Standing LockServer::standing() noexcept {
  arbiter_in_doubt_ = true;
  if (!courier_.roster().is_lost(0)) {
    return Standing::reaches_arbiter;
  }
  return own_.control->holds_all ? Standing::holds_all : Standing::clear;
}

Ruling LockServer::arbitrate(const wire::Call& call) {
  switch (static_cast<Question>(call.question)) {
  case Question::claim_all:
    return call.first != 0 && header_.writers_waiting != 0 ? Ruling{}
                                                           : arbiter_.claim_all(call.rank);
  case Question::permits_taken: return arbiter_.permits_taken(call.rank, call.first);
  case Question::ask_permit:
    return std::cmp_less(call.first, courier_.roster().node_count())
               ? arbiter_.ask_permit(static_cast<int>(call.first))
               : Ruling{};
  default: return {};
  }
}

bool LockServer::request(int rank, LockRequest request, team::Tag tag) {
  if (request.permit) {
    node_locks_.permit().grant(*request.permit);
  }
  Contender contender{own_.control->lock, node_locks_.permit(), claims_[rank], request.kind, rank};
  if (spare_.empty()) { // nothing may fail once it has a ticket
    spare_.push_back({contender, rank, tag, Attempt::waits});
  }
  const Attempt outcome = contender.attempt();
  if (outcome == Attempt::entered) {
    return true;
  }
  spare_.front() = {contender, rank, tag, outcome};
  // One that is refused has only to be told, whoever waits before it.
  Queue& queue = queues_[request.kind == LockKind::part_of_all ? 1 : 0];
  queue.splice(outcome == Attempt::waits ? queue.end() : queue.begin(), spare_);
  own_.control->lock.suspected = true;
  return false;
}

bool LockServer::try_to_serve(Waiter& waiter) {
  const int poisoner = poisoner_of(own_.control->lock);
  if (waiter.outcome == Attempt::waits && !courier_.roster().is_lost(waiter.rank)) {
    waiter.outcome = waiter.contender.attempt();
  } else if (waiter.outcome == Attempt::waits) {
    return waiter.contender.try_give_up() || poisoner != no_rank;
  }
  if (waiter.outcome == Attempt::waits) {
    return false;
  }
  const LockOutcome letter{static_cast<std::int32_t>(waiter.outcome),
                           poisoner_of(own_.control->lock)};
  courier_.send_locked(waiter.rank, waiter.tag, std::as_bytes(std::span{&letter, 1}));
  return true;
}

bool LockServer::resume() {
  for (Queue& queue : queues_) {
    if (health_.is_revoked()) { // the waiters hear of that from whoever revoked it
      queue.clear();
    }
    while (!queue.empty() && try_to_serve(queue.front())) {
      queue.pop_front();
    }
  }
  return has_waiters();
}

void LockServer::unlock(int rank, LockMode mode) noexcept {
  LockWords& lock = own_.control->lock;
  if (mode == LockMode::exclusive) {
    if (writer_of(lock) == rank) {
      leave_exclusive(lock);
    }
  } else if (const auto claim = claims_.find(rank);
             claim != claims_.end() && claim->second.shares != 0) {
    leave_shared(lock, claim->second);
  }
}

std::vector<int> LockServer::readers() const {
  std::vector<int> ranks;
  for (const auto& [rank, claim] : claims_) {
    if (claim.shares != 0) {
      ranks.push_back(rank);
    }
  }
  return ranks;
}

void LockServer::check_holders() {
  constexpr std::size_t most_watched = 16;
  LockWords& lock = own_.control->lock;
  if (arbiter_in_doubt_.exchange(false)) {
    courier_.engine().watch(courier_.roster().peer(0));
  }
  if (!lock.suspected) {
    return;
  }
  std::vector<int> involved;
  {
    const std::scoped_lock serving{courier_.engine().server().lock};
    lock.suspected = has_waiters();
    involved = readers();
    for (const int rank : involved) {
      if (courier_.roster().is_lost(rank)) {
        poison(lock, rank);
      }
    }
    // A death further back holds nobody up yet.
    involved.resize(std::min(involved.size(), most_watched));
    for (const Queue& queue : queues_) {
      auto waiter = queue.begin();
      for (std::size_t left = std::min(queue.size(), most_watched); left != 0; --left) {
        involved.push_back(waiter++->rank);
      }
    }
  }
  for (const int rank : involved) {
    courier_.engine().watch(courier_.roster().peer(rank));
  }
  node_locks_.judge_holders(own_);
}

} // namespace farside::sync
