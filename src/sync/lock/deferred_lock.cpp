#include "sync/lock/deferred_lock.hpp"

#include "sync/lock/sibling.hpp"

#include <algorithm>

namespace farside::sync {

using detail::Port;
using detail::Transfer;

void Deferrals::force_own() {
  std::unique_lock lock{mutex_};
  const auto own = std::find_if(entries_.begin(), entries_.end(), [](const Entry& entry) {
    return entry.thread == std::this_thread::get_id();
  });
  if (own == entries_.end()) {
    return;
  }
  DeferredLock& deferred = *own->lock;
  const std::shared_ptr<const void> alive = own->lifetime.lock();
  lock.unlock();
  if (alive) {
    deferred.force_own();
  }
}

void Deferrals::add(DeferredLock& lock, const std::weak_ptr<const void>& lifetime) {
  const std::scoped_lock guard{mutex_};
  entries_.push_back({std::this_thread::get_id(), &lock, lifetime});
  count_.store(entries_.size(), std::memory_order_relaxed);
}

void Deferrals::remove(const DeferredLock& lock) noexcept {
  const std::scoped_lock guard{mutex_};
  std::erase_if(entries_, [&](const Entry& entry) { return entry.lock == &lock; });
  count_.store(entries_.size(), std::memory_order_relaxed);
}

bool DeferredLock::try_defer(int rank, LockKind kind) {
  const std::scoped_lock lock{mutex_};
  if (is_pending() || bars_ != 0 || rank_locks_.holds_remote(rank)) {
    return false;
  }
  operands_.resize(Port::rider_room);
  deferrals_.add(*this, port_.parts().lifetime);
  riders_.clear();
  room_ = Port::rider_room;
  kind_ = kind;
  thread_ = std::this_thread::get_id();
  rank_ = rank;
  port_.parts().hook.engage();
  ++port_.attention; // so that a flush comes to the library
  port_.parts().fast_paths.advance_epoch();
  return true;
}

void DeferredLock::drop() noexcept {
  const std::scoped_lock lock{mutex_};
  if (rank_.exchange(no_rank) != no_rank) {
    forcing_ = false;
    port_.parts().hook.disengage();
    --port_.attention;
    deferrals_.remove(*this);
  }
}

void DeferredLock::bar() noexcept {
  const std::scoped_lock lock{mutex_};
  ++bars_;
}

void DeferredLock::unbar() noexcept {
  const std::scoped_lock lock{mutex_};
  --bars_;
}

void DeferredLock::acquire_instead(int rank, LockKind kind) {
  bar();
  FirstError errors;
  errors.run([&] {
    force(rank);
    rank_locks_.acquire(rank, kind);
  });
  unbar();
  errors.rethrow();
}

bool DeferredLock::try_keep(const Transfer& transfer) {
  if (rank_ != transfer.rank || !transfer.is_contiguous() || transfer.bytes > Port::rider_room) {
    return false;
  }
  const std::size_t cost = transfer.bytes + Port::rider_overhead;
  const std::scoped_lock lock{mutex_};
  if (rank_ != transfer.rank || forcing_ || cost > room_) {
    return false;
  }
  Transfer& rider = riders_.emplace_back(transfer);
  std::byte* copy = &operands_[Port::rider_room - room_];
  room_ -= cost;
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

template <class Concerns>
bool DeferredLock::resolve(Concerns concerns, Completion completion, bool unlock) {
  if (!is_pending()) {
    return false;
  }
  std::unique_lock lock{mutex_};
  const auto is_due = [&] { return is_pending() && concerns(); };
  await_sibling(port_.parts().courier, lock, [&] { return !is_due() || !forcing_; });
  if (!is_due() || (completion == Completion::local &&
                    std::none_of(riders_.begin(), riders_.end(),
                                 [](const Transfer& rider) { return rider.has_result(); }))) {
    return false;
  }
  forcing_ = true;
  lock.unlock();

  const transport::ChoreBlock block;
  FirstError errors;
  bool rode = false;
  errors.run([&] {
    rode = rank_locks_.acquire(rank_, kind_, {riders_, unlock});
    if (!rode) {
      port_.reissue(riders_);
    }
  });
  drop();
  errors.rethrow();
  return rode && unlock;
}

void DeferredLock::force(int rank, Completion completion) {
  resolve([&] { return rank == any_rank || rank == rank_; }, completion, false);
}

bool DeferredLock::force_and_unlock(int rank) {
  return resolve([&] { return rank == rank_; }, Completion::remote, true);
}

void DeferredLock::force_own() try {
  resolve([this] { return thread_ == std::this_thread::get_id(); }, Completion::remote, false);
} catch (const Error& error) {
  port_.parts().health.keep(error); // it is this lock's trouble, not the next one's
}

} // namespace farside::sync
