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
                   ? static_cast<int>(courier.roster().leaders.size())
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
  if (!courier_.roster().peer(0).is_lost()) {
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
    return call.first < courier_.roster().leaders.size()
               ? arbiter_.ask_permit(static_cast<int>(call.first))
               : Ruling{};
  default: return {};
  }
}

bool LockServer::request(int rank, LockRequest request, team::Tag tag) {
  if (request.permit) {
    node_locks_.permit().grant(*request.permit);
  }
  if (waiters_.size() == waiters_.capacity()) { // nothing may fail once it has a ticket
    waiters_.reserve(2 * waiters_.size() + 1);
  }
  Contender contender{own_.control->lock, node_locks_.permit(), claims_[rank], request.kind, rank};
  const Attempt outcome = contender.attempt();
  if (outcome == Attempt::entered) {
    return true;
  }
  waiters_.push_back({contender, rank, tag, outcome});
  own_.control->lock.suspected = true;
  return false;
}

bool LockServer::resume() {
  if (health_.is_revoked()) { // the waiters hear of that from whoever revoked it
    waiters_.clear();
  }
  for (Waiter& waiter : waiters_) {
    if (waiter.outcome != Attempt::waits) {
      continue;
    }
    if (!courier_.roster().peer(waiter.rank).is_lost()) {
      waiter.outcome = waiter.contender.attempt();
    } else if (waiter.contender.try_give_up() || poisoner_of(own_.control->lock) != no_rank) {
      waiter.outcome = Attempt::poisoned; // it will not read the letter
    }
  }
  std::erase_if(waiters_, [this](const Waiter& waiter) {
    if (waiter.outcome != Attempt::waits) {
      const LockOutcome letter{static_cast<std::int32_t>(waiter.outcome),
                               poisoner_of(own_.control->lock)};
      courier_.send_locked(waiter.rank, waiter.tag, std::as_bytes(std::span{&letter, 1}));
    }
    return waiter.outcome != Attempt::waits;
  });
  return !waiters_.empty();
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
    lock.suspected = !waiters_.empty();
    involved = readers();
    for (const int rank : involved) {
      if (courier_.roster().peer(rank).is_lost()) {
        poison(lock, rank);
      }
    }
    for (const Waiter& waiter : waiters_) {
      involved.push_back(waiter.rank);
    }
  }
  for (const int rank : involved) {
    courier_.engine().watch(courier_.roster().peer(rank));
  }
  node_locks_.judge_holders(own_);
}

} // namespace farside::sync
