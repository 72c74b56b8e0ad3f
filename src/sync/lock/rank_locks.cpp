#include "sync/lock/rank_locks.hpp"

namespace farside::sync {
namespace {

using detail::Query;
using detail::Question;

Query unlocking(LockMode mode) noexcept {
  return {Question::unlock, static_cast<std::uint64_t>(mode)};
}

} // namespace

bool RankLocks::acquire(int rank, LockKind kind, Riders riders) {
  Outcome outcome = attempt(rank, {kind}, riders);
  if (outcome == Outcome::needs_permit) [[unlikely]] {
    outcome = attempt_with_permit(rank, riders);
  }
  const bool rode = outcome == Outcome::rode;
  if (!is_nearby(rank) && kind != LockKind::part_of_all && !(rode && riders.unlock)) {
    const std::scoped_lock lock{mutex_};
    Held& held = *persist([&] { return &held_[rank]; });
    held.exclusive |= kind == LockKind::exclusive;
    held.shares += kind == LockKind::shared ? 1 : 0;
  }
  return rode;
}

RankLocks::Outcome RankLocks::attempt_with_permit(int rank, Riders riders) {
  // Without a word from us, a stream of lock-alls could take each permit before we have used it.
  arbitration_.note_waiting_writer(true);
  Outcome outcome = Outcome::needs_permit;
  FirstError errors;
  errors.run([&] {
    while (outcome == Outcome::needs_permit) {
      outcome = attempt(rank, {LockKind::exclusive, arbitration_.await_permit(rank)}, riders);
    }
  });
  arbitration_.note_waiting_writer(false);
  errors.rethrow();
  return outcome;
}

RankLocks::Outcome RankLocks::attempt(int rank, LockRequest request, Riders riders) {
  if (CardLocks* const card = by_card()) {
    card->acquire(rank, request.kind);
    return Outcome::granted;
  }
  if (segments_.find(rank) == nullptr) {
    return ask_owner(rank, request, riders);
  }
  if (request.permit) {
    node_locks_.permit().grant(*request.permit);
  }
  return node_locks_.enter(rank, request.kind) ? Outcome::granted : Outcome::needs_permit;
}

RankLocks::Outcome RankLocks::ask_owner(int rank, LockRequest request, Riders riders) {
  const transport::ChoreBlock block;
  const std::uint64_t tag = static_cast<std::uint64_t>(team::Tag::grant) + requests_++;
  const Query unlock = unlocking(mode_of(request.kind));
  detail::Port& port = ports_.first();
  if (port.ask(rank, {Question::lock, request.encode(), tag}, "lock", riders.transfers,
               riders.unlock ? &unlock : nullptr)
          .status == transport::wire::Status::ok) {
    return Outcome::rode;
  }
  const std::string whose = text("the lock of rank ", rank);
  const auto describe = [&] {
    const Bytes holders = port.ask(rank, {Question::holders}, "lock").text;
    return text(whose, ": ", ByteReader{holders}.string());
  };
  const std::optional<Bytes> letter =
      courier_.receive(rank, static_cast<team::Tag>(tag), "lock", describe);
  if (!letter) {
    throw courier_.roster().loss_of(rank, courier_.describe("lock") + " failed");
  }
  const auto outcome = ByteReader{*letter}.value<LockOutcome>();
  switch (static_cast<Attempt>(outcome.attempt)) {
  case Attempt::entered: return Outcome::granted;
  case Attempt::needs_permit: return Outcome::needs_permit;
  default: fail_poisoned(courier_, whose, outcome.poisoner);
  }
}

void RankLocks::release(int rank, LockMode mode) {
  FirstError errors;
  if (is_nearby(rank) || segments_.card.transfers()) {
    errors.run([&] { ports_.complete(rank, "unlock"); });
    errors.run([&] { let_go(rank, mode); });
  } else {
    // The unlock follows the default context's batches, so one round trip covers both.
    errors.run([&] { ports_.prepare_to_follow(rank, "unlock"); });
    errors.run([&] {
      ports_.first().ask(rank, unlocking(mode), "unlock");
      ports_.first().complete(rank, Completion::remote, "unlock");
    });
  }
  errors.rethrow();
}

void RankLocks::let_go(int rank, LockMode mode) {
  if (CardLocks* const card = by_card()) {
    card->release(rank, mode);
  } else if (segments_.find(rank) != nullptr) {
    node_locks_.leave(rank, mode);
  } else {
    ports_.first().tell(rank, unlocking(mode));
  }
}

bool RankLocks::holds_remote(int rank) {
  const std::scoped_lock lock{mutex_};
  return held_.contains(rank);
}

std::optional<LockMode> RankLocks::take_remote(int& rank) {
  const std::scoped_lock lock{mutex_};
  const auto found = rank == any_rank ? held_.begin() : held_.find(rank);
  if (found == held_.end()) {
    return std::nullopt;
  }
  rank = found->first;
  Held& held = found->second;
  const bool exclusive = std::exchange(held.exclusive, false);
  if ((held.shares -= exclusive ? 0 : 1) == 0) {
    held_.erase(found);
  }
  return exclusive ? LockMode::exclusive : LockMode::shared;
}

} // namespace farside::sync
