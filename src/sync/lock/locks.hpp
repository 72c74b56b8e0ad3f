#pragma once

#include "sync/lock/deferred_lock.hpp"
#include "sync/lock/lock_all.hpp"

#include <vector>

namespace farside::sync {

/// A window's locks as the program calls them, and as the data path sees them. Thread-safe.
class Locks final : private detail::Hook {
public:
  Locks(detail::Ports& ports, Deferrals& deferrals, bool favors_lock_all);

  /// An exclusive lock on a mapped segment, with nothing else going on, takes the short way.
  void lock(int rank, LockOptions options) {
    LockWords* const words = mapped_lock(rank);
    if (words == nullptr || options.mode != LockMode::exclusive || !port_.is_calm() ||
        health_.is_revoked() || deferrals_.any() ||
        !has_short_way_.load(std::memory_order_relaxed) || has_queue(*words) ||
        try_exclusive(*words, permit_, own_rank_) != Attempt::entered) [[unlikely]] {
      lock_with_checks(rank, options);
    }
    show_order_with_server();
  }
  void unlock(int rank) {
    LockWords* const words = mapped_lock(rank);
    if (words == nullptr || !port_.is_calm() || writer_of(*words) != own_rank_) [[unlikely]] {
      return unlock_with_checks(rank);
    }
    show_order_with_server();
    leave_exclusive(*words);
    detail::complete_direct(); // the caller's next load must not pass its puts
  }
  void lock_all(LockAllOptions options);
  void unlock_all() { all_.unlock(); }

  /// For teardown. Returns how many were held.
  std::size_t release_everything();
  void drop_deferred() noexcept { deferred_.drop(); }
  [[nodiscard]] LockServer& server() noexcept { return server_; }

private:
  Locks(detail::Ports& ports, const detail::Port::Parts& parts, Deferrals& deferrals, bool permits);

  bool before_access(const detail::Transfer& transfer, bool may_keep) override;
  void before_completion(int rank, Completion completion) override {
    deferred_.force(rank, completion);
  }

  [[nodiscard]] LockWords* mapped_lock(int rank) const noexcept {
    const std::size_t index = static_cast<unsigned>(rank) - static_cast<unsigned>(first_rank_);
    return index < mapped_locks_.size() ? mapped_locks_[index] : nullptr;
  }
  void show_order_with_server() const noexcept {
    port_.parts().courier.engine().show_order_with_server();
  }
  [[gnu::noinline]] void lock_with_checks(int rank, LockOptions options);
  [[gnu::noinline]] void unlock_with_checks(int rank);
  void begin_locking();
  /// The mode in which the program holds a lock of this node, lock-all aside.
  [[nodiscard]] std::optional<LockMode> held_nearby(int rank);

  // What the short way needs is here, since its time is that of the loads that lead to the lock.
  detail::Port& port_;
  detail::Health& health_;
  Deferrals& deferrals_;
  Permit permit_;
  int own_rank_;
  int first_rank_;
  std::vector<LockWords*> mapped_locks_;    ///< from that rank on; null for the long way
  std::atomic<bool> has_short_way_ = false; ///< once a lock has been taken, and not by the card

  std::atomic<bool> used_ = false;
  detail::Ports& ports_;
  NodeLocks node_locks_;
  Ledger ledger_;
  CardLocks card_locks_;
  LockServer server_;
  Arbitration arbitration_;
  RankLocks rank_locks_;
  DeferredLock deferred_;
  LockAll all_;
};

} // namespace farside::sync
