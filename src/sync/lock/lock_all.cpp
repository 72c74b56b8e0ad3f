#include "sync/lock/lock_all.hpp"

#include "sync/lock/sibling.hpp"

#include <algorithm>

namespace farside::sync {

using namespace std::chrono_literals;

void LockAll::lock(LockAllOptions options) {
  deferred_.bar(); // our operations would ride with such a lock, which would wait for ours
  std::unique_lock lock{mutex_};
  ++count_;
  lock.unlock();
  FirstError errors;
  if (!errors.run([&] { options.at_once ? hold_at_once() : begin_touching(); })) {
    FirstError{}.run([&] { let_go(); });
    errors.rethrow();
  }
}

void LockAll::hold_at_once() {
  deferred_.force(any_rank);         // our flushes would force it, when it can get no permit
  const transport::ChoreBlock block; // a callback that came here would wait for this very call
  std::unique_lock lock{mutex_};
  await_sibling(parts_.courier, lock, [&] { return at_once_ != AtOnce::changing; });
  if (at_once_ == AtOnce::no) {
    at_once_ = AtOnce::changing;
    lock.unlock();
    FirstError errors;
    const bool taken = errors.run([&] { take_at_once(); });
    lock.lock();
    at_once_ = taken ? AtOnce::held : AtOnce::no;
    errors.rethrow();
  }
}

void LockAll::begin_touching() {
  if (const std::scoped_lock lock{mutex_}; !std::exchange(touching_, true)) {
    parts_.hook.engage();
    parts_.fast_paths.restrict(true);
  }
  // Loads and stores through a pointer cannot take a lock on first touch.
  const team::Roster& roster = parts_.courier.roster();
  if (parts_.segments.flavor == Flavor::shared) {
    for (const int rank : roster.node_ranks) {
      touch(rank);
    }
  } else {
    touch(roster.rank);
  }
}

void LockAll::touch(int rank) {
  if (last_touched_.load(std::memory_order_acquire) == rank ||
      parts_.fast_paths.is_admitted(rank)) {
    return;
  }
  std::unique_lock lock{mutex_};
  await_sibling(parts_.courier, lock, [&] { return !touched_.contains(rank) || touched_[rank]; });
  if (!touching_) {
    return;
  }
  if (touched_.try_emplace(rank, false).second) {
    lock.unlock();
    FirstError errors;
    errors.run([&] { rank_locks_.acquire(rank, LockKind::part_of_all); });
    lock.lock();
    if (errors.any()) {
      touched_.erase(rank);
      errors.rethrow();
    }
    touched_[rank] = true;
    parts_.fast_paths.admit(rank);
  }
  last_touched_.store(rank, std::memory_order_release);
}

bool LockAll::has_other_share(int rank, const LockClaim& claim) {
  const std::scoped_lock lock{mutex_}; // a share that is noted here stays for as long as we hold it
  const auto found = touched_.find(rank);
  return claim.shares > (found != touched_.end() && found->second ? 1 : 0);
}

void LockAll::take_at_once() {
  if (CardLocks* const card = rank_locks_.by_card()) {
    return card->acquire_all();
  }
  // Keeping new writers out until the old ones have left is what gets us in at all. But one of
  // those may need a second lock, so after a while we let go of everything and wait for it.
  for (std::chrono::milliseconds patience = 1ms;; patience = std::min(2 * patience, 64ms)) {
    int locked = no_rank;
    FirstError errors;
    if (errors.run([&] { locked = withdraw_permits(patience); }) && locked == no_rank) {
      return parts_.courier.engine().show_order_with_server();
    }
    arbitration_.release_all();
    errors.rethrow();
    rank_locks_.acquire(locked, LockKind::part_of_all);
    rank_locks_.let_go(locked, LockMode::shared);
  }
}

int LockAll::withdraw_permits(std::chrono::milliseconds patience) const {
  for (Ruling ruling = arbitration_.claim_all(); !ruling.permits().empty();
       ruling = arbitration_.permits_taken(ruling)) {
    for (const int node : ruling.permits()) {
      for (transport::Wait wait = parts_.courier.wait();; wait.step()) {
        const int locked = arbitration_.withdraw_permit(node, ruling.generation);
        if (locked == no_rank) {
          break;
        }
        if (wait.elapsed() > patience) {
          return locked;
        }
      }
    }
  }
  return no_rank;
}

void LockAll::unlock() {
  if (count_ == 0 || parts_.health.is_closed()) {
    parts_.health.check_usable();
    fail_unlocked();
  }
  FirstError errors;
  errors.run([&] { ports_.complete_all("unlock_all"); });
  detail::complete_direct();
  errors.run([&] { let_go(); });
  errors.rethrow();
}

void LockAll::fail_unlocked() const {
  fail(ErrorCode::synchronization, parts_.courier.describe("unlock_all"), " follows no lock_all");
}

void LockAll::let_go() {
  const transport::ChoreBlock block;
  std::unique_lock lock{mutex_};
  await_sibling(parts_.courier, lock, [&] {
    return count_ != 1 || std::all_of(touched_.begin(), touched_.end(),
                                      [](const auto& entry) { return entry.second; });
  });
  if (count_ == 0) {
    fail_unlocked();
  }
  const bool is_last = --count_ == 0;
  const bool held_at_once = is_last && at_once_ == AtOnce::held;
  if (held_at_once) {
    at_once_ = AtOnce::changing;
  }
  decltype(touched_) touched;
  if (is_last && std::exchange(touching_, false)) {
    touched.swap(touched_);
    last_touched_.store(no_rank, std::memory_order_relaxed);
    for (const auto& entry : touched) {
      parts_.fast_paths.dismiss(entry.first);
    }
    parts_.fast_paths.restrict(false);
    parts_.hook.disengage();
  }
  lock.unlock();

  FirstError errors;
  for (const auto& entry : touched) {
    errors.run([&] { rank_locks_.let_go(entry.first, LockMode::shared); });
  }
  if (held_at_once) {
    CardLocks* const card = rank_locks_.by_card();
    errors.run([&] { card != nullptr ? card->release_all() : arbitration_.release_all(); });
    lock.lock();
    at_once_ = AtOnce::no;
    lock.unlock();
  }
  deferred_.unbar();
  errors.rethrow();
}

} // namespace farside::sync
