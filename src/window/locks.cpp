// The locks of other nodes, deferred locks, and lock-all.

#include "window/locks.hpp"

#include "window/window_state.hpp"

#include <algorithm>

namespace farside::detail {
namespace {

/// The window on which this thread deferred a lock last. Locks must be granted in the order in
/// which the program took them, or a program that is free of deadlock might not be.
thread_local std::weak_ptr<WindowState> deferred_here;

} // namespace

template <class Done> void Locks::await_sibling(std::unique_lock<std::mutex>& lock, Done done) {
  for (transport::Wait wait = window_.courier().wait(); !done(); lock.lock()) {
    lock.unlock();
    wait.step([&] {
      return window_.courier().describe("an operation") + " waits for another thread's lock";
    });
  }
}

void Locks::fail_unlocked(int rank) const {
  fail(ErrorCode::synchronization, window_.courier().describe("unlock"), " holds no lock on rank ",
       rank);
}

void Locks::note_held(int rank, LockKind kind) {
  const std::scoped_lock lock{mutex_};
  Held& held = held_[rank];
  held.exclusive |= kind == LockKind::exclusive;
  held.shares += kind == LockKind::shared ? 1 : 0;
}

bool Locks::request(int rank, LockKind kind, std::span<const Transfer> riders, bool unlocks) {
  const transport::ChoreBlock block;
  const std::uint64_t tag = static_cast<std::uint64_t>(sync::Tag::grant) + requests_++;
  const auto unlock = window_.call(Question::unlock, static_cast<std::uint64_t>(mode_of(kind)));
  Port& port = window_.default_port();
  if (port.ask(rank, window_.call(Question::lock, static_cast<std::uint64_t>(kind), tag), "lock",
               riders, unlocks ? &unlock : nullptr)
          .status == transport::wire::Status::ok) {
    return true;
  }
  const auto describe = [&] {
    const Bytes holders = port.ask(rank, window_.call(Question::holders), "lock").text;
    return text("the lock of rank ", rank, ": ", ByteReader{holders}.string());
  };
  const std::optional<Bytes> letter =
      window_.courier().receive(rank, static_cast<sync::Tag>(tag), "lock", describe);
  if (!letter) {
    throw window_.roster().loss_of(rank, window_.courier().describe("lock") + " failed");
  }
  if (!letter->empty()) {
    fail_poisoned(rank, ByteReader{*letter}.value<int>());
  }
  return false;
}

void Locks::release(int rank, LockMode mode) {
  FirstError errors;
  if (const Segment* segment = window_.segments().find(rank)) {
    errors.run([&] { window_.complete(rank, "unlock"); });
    leave(*segment, mode);
  } else {
    // The unlock follows the default context's batches, so one round trip covers both.
    Port& port = window_.default_port();
    errors.run([&] { window_.prepare_to_follow(rank, "unlock"); });
    errors.run([&] {
      port.ask(rank, window_.call(Question::unlock, static_cast<std::uint64_t>(mode)), "unlock");
      port.flush(rank, Completion::remote, "unlock");
    });
  }
  errors.rethrow();
}

void Locks::lock_remote(int rank, LockKind kind) {
  // Another thread's deferred lock on this rank goes first, and no new one starts meanwhile. Our
  // operations would ride with it, and so wait for the very lock that we hold.
  {
    const std::scoped_lock lock{mutex_}; // so that `try_defer` sees this, or has finished
    ++asking_;
  }
  FirstError errors;
  errors.run([&] {
    force_deferred(rank);
    request(rank, kind, {}, false);
    note_held(rank, kind);
  });
  --asking_;
  errors.rethrow();
}

void Locks::unlock_remote(int rank) {
  window_.check_usable();
  window_.roster().check(rank);
  if (resolve_deferred(rank, Completion::remote, true)) {
    window_.complete(rank, "unlock");
    return;
  }
  std::unique_lock lock{mutex_};
  const auto found = held_.find(rank);
  if (found == held_.end()) {
    lock.unlock();
    fail_unlocked(rank);
  }
  Held& held = found->second;
  const bool exclusive = std::exchange(held.exclusive, false);
  if ((held.shares -= exclusive ? 0 : 1) == 0) {
    held_.erase(found);
  }
  lock.unlock();
  release(rank, exclusive ? LockMode::exclusive : LockMode::shared);
}

bool Locks::try_defer(int rank, LockKind kind) {
  const std::scoped_lock lock{mutex_};
  if (deferred_.rank != no_rank || all_count_ != 0 || asking_ != 0 || held_.contains(rank)) {
    return false;
  }
  deferred_.operands.resize(Port::rider_room);
  deferred_.riders.clear();
  deferred_.room = Port::rider_room;
  deferred_.kind = kind;
  deferred_.rank = rank;
  deferred_.thread = std::this_thread::get_id();
  deferred_here = window_.weak_from_this();
  ++gates_;
  window_.note_deferred_lock(true);
  return true;
}

bool Locks::try_hold(const Port& port, const Transfer& transfer) {
  if (&port != &window_.default_port() || transfer.tracker != nullptr ||
      !transfer.is_contiguous() || transfer.bytes > Port::rider_room ||
      (transfer.is_atomic() && window_.segments().nic) ||
      !(transfer.has_source() || transfer.has_result()) ||
      window_.segments().find(transfer.rank) != nullptr) {
    return false;
  }
  const std::size_t cost = transfer.bytes + Port::rider_overhead;
  const std::scoped_lock lock{mutex_};
  if (deferred_.rank != transfer.rank || deferred_.forcing || cost > deferred_.room) {
    return false;
  }
  std::byte* copy = &deferred_.operands[Port::rider_room - deferred_.room];
  deferred_.room -= cost;
  Transfer& rider = deferred_.riders.emplace_back(transfer);
  if (transfer.has_source()) {
    rider.source = copy;
    copy = std::copy_n(transfer.source, transfer.bytes, copy);
  }
  if (transfer.action == Action::compare_swap) {
    rider.expected = copy;
    std::copy_n(transfer.expected, transfer.bytes, copy);
  }
  return true;
}

void Locks::force_this_threads_deferred() {
  if (const auto window = std::exchange(deferred_here, {}).lock(); window && !window->is_closed()) {
    try {
      window->locks().force_deferred(callers_own); // another thread's might wait for ours
    } catch (const Error& error) {
      window->keep(error); // it is that lock's trouble, not the new one's
    }
  }
}

void Locks::force_deferred(int rank, Completion completion) {
  resolve_deferred(rank, completion, false);
}

bool Locks::resolve_deferred(int rank, Completion completion, bool unlocks) {
  if (!window_.process().has_deferred_locks()) {
    return false;
  }
  std::unique_lock lock{mutex_};
  const auto is_deferred = [&] {
    return deferred_.rank != no_rank &&
           (rank == any_rank || rank == deferred_.rank ||
            (rank == callers_own && deferred_.thread == std::this_thread::get_id()));
  };
  await_sibling(lock, [&] { return !is_deferred() || !deferred_.forcing; });
  if (!is_deferred() || (completion == Completion::local &&
                         std::none_of(deferred_.riders.begin(), deferred_.riders.end(),
                                      [](const Transfer& rider) { return rider.has_result(); }))) {
    return false;
  }
  deferred_.forcing = true; // from here on no other thread touches it
  lock.unlock();

  const transport::ChoreBlock block;
  FirstError errors;
  bool unlocked = false;
  errors.run([&] {
    const bool rode = request(deferred_.rank, deferred_.kind, deferred_.riders, unlocks);
    unlocked = rode && unlocks;
    if (!unlocked) {
      note_held(deferred_.rank, deferred_.kind);
    }
    if (!rode) {
      for (const Transfer& rider : deferred_.riders) {
        window_.default_port().dispatch(rider, 0, true); // by batch, since the operands move on
        window_.default_port().order(deferred_.rank);
      }
    }
  });
  drop_deferred();
  errors.rethrow();
  return unlocked;
}

void Locks::drop_deferred() noexcept {
  const std::scoped_lock lock{mutex_};
  if (std::exchange(deferred_.rank, no_rank) != no_rank) {
    deferred_.forcing = false;
    --gates_;
    window_.note_deferred_lock(false);
  }
}

bool Locks::is_touched(int rank) {
  const std::scoped_lock lock{mutex_};
  return touched_.contains(rank);
}

void Locks::before_access(int rank) {
  const Segment* const segment = window_.segments().find(rank);
  if (segment == nullptr) {
    force_deferred(rank);
  } else if (window_.gates().is_open(rank)) {
    return;
  }
  std::unique_lock lock{mutex_};
  await_sibling(lock, [&] { return !touched_.contains(rank) || touched_[rank]; });
  if (all_count_ == 0 || !touched_.try_emplace(rank, false).second) {
    return;
  }
  lock.unlock();
  FirstError errors;
  const bool taken = errors.run([&] {
    if (segment != nullptr) {
      enter(*segment, rank, LockKind::part_of_all);
    } else {
      request(rank, LockKind::part_of_all, {}, false);
    }
  });
  lock.lock();
  if (taken) {
    touched_[rank] = true;
    window_.gates().admit(rank);
  } else {
    touched_.erase(rank);
  }
  errors.rethrow();
}

void Locks::lock_all(LockAllOptions options) {
  window_.check_usable();
  if (window_.process().has_deferred_locks()) {
    force_this_threads_deferred();
  }
  used_.store(true, std::memory_order_relaxed);
  if (const std::scoped_lock lock{mutex_}; all_count_++ == 0) {
    ++gates_;
    window_.gates().guard(true);
  }
  // Loads and stores through a pointer cannot take a lock on first touch.
  try {
    if (options.at_once) {
      for (int rank = 0; rank < window_.roster().size(); ++rank) {
        before_access(rank);
      }
    } else if (window_.segments().flavor == Flavor::shared) {
      for (const int rank : window_.roster().node_ranks) {
        before_access(rank);
      }
    } else {
      before_access(window_.roster().rank);
    }
  } catch (const Error&) {
    FirstError{}.run([&] { unlock_all(); });
    throw;
  }
}

void Locks::unlock_all() {
  std::unique_lock lock{mutex_};
  if (all_count_ == 0 || window_.is_closed()) {
    lock.unlock();
    window_.check_usable();
    fail(ErrorCode::synchronization, window_.courier().describe("unlock_all"),
         " follows no lock_all");
  }
  await_sibling(lock, [&] {
    return all_count_ > 1 || std::all_of(touched_.begin(), touched_.end(),
                                         [](const auto& entry) { return entry.second; });
  });
  std::vector<int> ranks;
  if (--all_count_ == 0) {
    for (const auto& entry : std::exchange(touched_, {})) {
      ranks.push_back(entry.first);
      window_.gates().dismiss(entry.first);
    }
    window_.gates().guard(false);
    --gates_;
  }
  lock.unlock();

  FirstError errors;
  errors.run([&] { window_.complete_all("unlock_all"); });
  for (const int rank : ranks) {
    if (const Segment* segment = window_.segments().find(rank)) {
      leave(*segment, LockMode::shared);
    } else {
      window_.tell(rank,
                   window_.call(Question::unlock, static_cast<std::uint64_t>(LockMode::shared)));
    }
  }
  errors.rethrow();
}

std::size_t Locks::release_everything() {
  if (!used_) {
    return 0;
  }
  std::size_t count = 0;
  const auto let_go = [&](auto step) {
    ++count;
    FirstError{}.run(step); // what fails here fails the free as well
  };
  while (all_count_ != 0) {
    let_go([&] { unlock_all(); });
  }
  FirstError{}.run([&] { force_deferred(any_rank); });
  for (const auto& entry : std::exchange(held_, {})) {
    for (int left = entry.second.shares + (entry.second.exclusive ? 1 : 0); left > 0; --left) {
      let_go([&] {
        release(entry.first, entry.second.exclusive ? LockMode::exclusive : LockMode::shared);
      });
    }
  }
  for (const int rank : window_.roster().node_ranks) {
    const Segment& segment = *window_.segments().find(rank);
    while (segment.control->lock.writer() == window_.roster().rank || claim(segment).shares != 0) {
      let_go([&] { unlock(rank); });
    }
  }
  return count;
}

} // namespace farside::detail
