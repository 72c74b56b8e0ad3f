#include "mpi/window/epochs.hpp"

#include "core/first_error.hpp"
#include "mpi/failure.hpp"

#include <memory>
#include <utility>

namespace farside::mpi {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

void require_only(int assertions, int allowed) {
  if ((assertions & ~allowed) != 0) [[unlikely]] {
    refuse(MPI_ERR_ASSERT, "the assertion ", assertions, " has bits that this call does not take");
  }
}

} // namespace

void Epochs::require_rank(int rank) const {
  if (static_cast<std::uint32_t>(rank) >= ranks_) [[unlikely]] {
    refuse(MPI_ERR_RANK, "there is no rank ", rank, " in a window of ", ranks_, " ranks");
  }
}

void Epochs::refuse_access(int rank) const {
  require_rank(rank);
  refuse(MPI_ERR_RMA_SYNC, "no access epoch is open on rank ", rank,
         "; open one with MPI_Win_fence, MPI_Win_start, MPI_Win_lock or MPI_Win_lock_all");
}

void Epochs::refuse_unlocked(int rank) const {
  require_rank(rank);
  refuse(MPI_ERR_RMA_SYNC, "rank ", rank, " is not locked; this call needs an epoch opened by ",
         "MPI_Win_lock or MPI_Win_lock_all");
}

void Epochs::require_no_access(bool locks_allowed) const {
  const Access access = access_.load(relaxed);
  if (access == Access::started) [[unlikely]] {
    refuse(MPI_ERR_RMA_SYNC, "the epoch of MPI_Win_start is still open; call MPI_Win_complete");
  }
  if (access >= Access::locked_all) [[unlikely]] {
    refuse(MPI_ERR_RMA_SYNC,
           "the epoch of MPI_Win_lock_all is still open; call MPI_Win_unlock_all");
  }
  if (!locks_allowed && locks_.load(relaxed) != 0) [[unlikely]] {
    refuse(MPI_ERR_RMA_SYNC, "this process still has ", locks_.load(relaxed),
           " of the window's ranks locked; call MPI_Win_unlock");
  }
}

void Epochs::require_locks() const {
  if (forbids_locks_.load(relaxed)) [[unlikely]] {
    refuse(MPI_ERR_RMA_SYNC, "this window cannot be locked, because the info key no_locks or the "
                             "parameter osc_rdma_no_locks is set");
  }
}

void Epochs::set_locking(Locking locking) noexcept {
  forbids_locks_.store(locking.forbidden, relaxed);
  defers_locks_.store(locking.deferred, relaxed);
}

void Epochs::abandon() {
  if (access_.load(relaxed) == Access::started) {
    complete();
  }
}

void Epochs::require_exposed() const {
  if (!exposed_.load(relaxed)) {
    refuse(MPI_ERR_RMA_SYNC, "no exposure epoch is open; call MPI_Win_post first");
  }
}

void Epochs::leave_fence() {
  if (access_.load(relaxed) == Access::fence) [[unlikely]] {
    if (open_ranks_.load(relaxed) != 0) {
      refuse(MPI_ERR_RMA_SYNC, "operations have been issued since the last MPI_Win_fence; end "
                               "their epoch with another fence");
    }
    set_access(Access::none);
  }
}

void Epochs::set_access(Access access) noexcept {
  const std::uint32_t ranks = access >= Access::locked_all || always_open_ ? ranks_ : 0;
  access_.store(access, relaxed);
  open_ranks_.store(ranks, relaxed);
  locked_ranks_.store(ranks, relaxed);
}

Epochs::Mark& Epochs::mark(int rank) {
  Mark* targets = targets_.load(std::memory_order_acquire);
  if (targets == nullptr) [[unlikely]] {
    auto fresh = std::make_unique<Mark[]>(ranks_);
    if (targets_.compare_exchange_strong(targets, fresh.get(), std::memory_order_acq_rel)) {
      targets = fresh.release();
    }
  }
  return targets[rank];
}

void Epochs::fence(int assertions) {
  require_only(assertions,
               MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED);
  if (!always_open_) {
    require_no_access(false);
    if (exposed_.load(relaxed)) {
      refuse(MPI_ERR_RMA_SYNC, "the epoch of MPI_Win_post is still open; call MPI_Win_wait");
    }
    set_access((assertions & MPI_MODE_NOSUCCEED) != 0 ? Access::none : Access::fence);
  }
  views_.release_all(); // the fence completes every context, whichever a target had
  window_.fence();
}

void Epochs::lock(int type, int rank, int assertions) {
  if (type != MPI_LOCK_EXCLUSIVE && type != MPI_LOCK_SHARED) [[unlikely]] {
    refuse(MPI_ERR_LOCKTYPE, type, " is neither MPI_LOCK_EXCLUSIVE nor MPI_LOCK_SHARED");
  }
  require_only(assertions, MPI_MODE_NOCHECK);
  if (rank == MPI_PROC_NULL) [[unlikely]] {
    return;
  }
  require_rank(rank);
  require_no_access(true);
  leave_fence();
  Mark& state = mark(rank);
  if (state.load(relaxed) != Target::closed) [[unlikely]] {
    refuse(MPI_ERR_RMA_SYNC, "this process has already locked rank ", rank);
  }
  if (assertions == 0) {
    require_locks();
    lock(window_, rank, type == MPI_LOCK_SHARED ? LockMode::shared : LockMode::exclusive, state);
  } else {
    state.store(Target::unchecked, relaxed);
    count_locks(1);
  }
}

// Here and below the epoch ends first, so that it is over even if its operations failed.
void Epochs::unlock(int rank) {
  if (rank == MPI_PROC_NULL) [[unlikely]] {
    return;
  }
  require_rank(rank);
  const Target held = target(static_cast<std::uint32_t>(rank));
  if (held < Target::locked) [[unlikely]] {
    refuse(MPI_ERR_RMA_SYNC, "rank ", rank, " was not locked by MPI_Win_lock");
  }
  mark(rank).store(Target::closed, relaxed);
  count_locks(-1);
  if (held != Target::locked) {
    views_.flush(rank, Completion::remote);
  } else if (access_.load(relaxed) != Access::locked_each) {
    FirstError errors;
    if (views_.is_spread() && window_.path(rank) == Path::direct) {
      // The native unlock of such a rank asks only the default context what has been refused.
      errors.run([&] { views_.flush(rank, Completion::remote); });
    }
    errors.run([&] { window_.unlock(rank); });
    errors.rethrow();
  } else {
    locked_singly_.push_back(rank);
    views_.flush(rank, Completion::remote);
  }
  if (!is_locked(rank)) { // else a lock-all goes on, in which other threads may be at work
    views_.release(rank);
  }
}

void Epochs::lock_all(int assertions) {
  require_only(assertions, MPI_MODE_NOCHECK);
  require_no_access(true);
  leave_fence();
  if (assertions != 0) {
    return set_access(Access::unchecked_all);
  }
  require_locks();
  if (locks_.load(relaxed) == 0) {
    window_.lock_all({.at_once = !defers_locks_.load(relaxed)}).detach();
    return set_access(Access::locked_all);
  }
  for (std::uint32_t rank = 0; rank < ranks_; ++rank) {
    if (target(rank) != Target::locked) {
      Lock held = window_.lock(static_cast<int>(rank), {.mode = LockMode::shared});
      locked_singly_.push_back(static_cast<int>(rank));
      held.detach();
    }
  }
  set_access(Access::locked_each);
}

void Epochs::unlock_all() {
  const Access held = access_.load(relaxed);
  if (held < Access::locked_all) {
    refuse(MPI_ERR_RMA_SYNC, "the window was not locked by MPI_Win_lock_all");
  }
  set_access(Access::none);
  if (held == Access::locked_all) {
    window_.unlock_all();
  } else {
    for (const int rank : std::exchange(locked_singly_, {})) {
      window_.unlock(rank);
    }
    views_.flush_all(Completion::remote);
  }
  if (!is_any_locked()) {
    views_.release_all();
  }
}

void Epochs::post(std::span<const int> origins, int assertions) {
  require_only(assertions, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT);
  if (exposed_.load(relaxed)) {
    refuse(MPI_ERR_RMA_SYNC, "the last MPI_Win_post's epoch is still open; call MPI_Win_wait");
  }
  window_.post(origins);
  exposed_.store(true, relaxed);
}

void Epochs::wait() {
  require_exposed();
  exposed_.store(false, relaxed);
  window_.wait();
}

bool Epochs::test() {
  require_exposed();
  exposed_.store(false, relaxed);
  const bool ended = window_.test();
  exposed_.store(!ended, relaxed);
  return ended;
}

void Epochs::start(std::vector<int> targets, int assertions) {
  require_only(assertions, MPI_MODE_NOCHECK);
  require_no_access(false);
  leave_fence();
  started_nobody_ = targets.empty();
  if (started_nobody_) {
    return;
  }
  window_.start(targets);
  started_ = std::move(targets);
  for (const int rank : started_) {
    mark(rank).store(Target::started, relaxed);
  }
  set_access(Access::started);
}

void Epochs::complete() {
  if (std::exchange(started_nobody_, false)) {
    return;
  }
  if (access_.load(relaxed) != Access::started) {
    refuse(MPI_ERR_RMA_SYNC, "no access epoch was opened by MPI_Win_start");
  }
  for (const int rank : started_) {
    mark(rank).store(Target::closed, relaxed);
  }
  set_access(Access::none);
  window_.complete();
  views_.release_all();
}

} // namespace farside::mpi
