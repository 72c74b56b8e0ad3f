#include "sync/lock/locks.hpp"

namespace farside::sync {
namespace {

/// With so few nodes a lock-all has at most one other to ask, so writers need not pay instead.
constexpr int few_nodes = 2;
constexpr std::size_t most_short_ways = 512;

} // namespace

Locks::Locks(detail::Ports& ports, Deferrals& deferrals, bool favors_lock_all)
    : Locks{ports, ports.first().parts(), deferrals,
            !favors_lock_all || ports.first().parts().courier.roster().node_count() <= few_nodes} {}

Locks::Locks(detail::Ports& ports, const detail::Port::Parts& parts, Deferrals& deferrals,
             bool permits)
    : port_{ports.first()}, health_{parts.health}, deferrals_{deferrals},
      permit_{parts.segments.header->permit}, own_rank_{parts.courier.roster().rank},
      first_rank_{parts.segments.first}, ports_{ports}, node_locks_{parts.segments, parts.courier,
                                                                    parts.health},
      card_locks_{port_, ledger_}, server_{parts.segments, parts.courier, parts.health,
                                           node_locks_,    ledger_,       permits},
      arbitration_{parts.segments, parts.courier, node_locks_, port_},
      rank_locks_{parts.segments, parts.courier, node_locks_, arbitration_, card_locks_, ports},
      deferred_{rank_locks_, port_, deferrals}, all_{rank_locks_, arbitration_, deferred_, ports} {
  for (const detail::Segment& segment : parts.segments.nearby) {
    // Ranks that are placed round-robin must not make this as long as the team.
    if (const auto index = static_cast<std::size_t>(segment.rank - first_rank_);
        segment.mapped && index < most_short_ways) {
      mapped_locks_.resize(index + 1);
      mapped_locks_[index] = &segment.control->lock;
    }
  }
  parts.hook.install(*this);
}

bool Locks::before_access(const detail::Transfer& transfer, bool may_keep) {
  if (deferred_.is_pending()) {
    if (may_keep && deferred_.try_keep(transfer)) {
      return true;
    }
    deferred_.force(transfer.rank);
  }
  if (all_.is_locked()) {
    all_.touch(transfer.rank);
  }
  return false;
}

void Locks::begin_locking() {
  health_.check_usable();
  if (deferrals_.any()) [[unlikely]] {
    deferrals_.force_own();
  }
  used_.store(true, std::memory_order_relaxed);
  has_short_way_.store(rank_locks_.by_card() == nullptr, std::memory_order_relaxed);
}

void Locks::lock_with_checks(int rank, LockOptions options) {
  health_.check_usable("lock");
  health_.check_rank(rank, "lock");
  health_.check_alive(rank, "lock");
  begin_locking();
  const LockKind kind =
      options.mode == LockMode::exclusive ? LockKind::exclusive : LockKind::shared;
  if (port_.parts().segments.find(rank) != nullptr) {
    rank_locks_.acquire(rank, kind);
  } else if (!options.deferred || !deferred_.try_defer(rank, kind)) {
    deferred_.acquire_instead(rank, kind);
  }
}

void Locks::lock_all(LockAllOptions options) {
  begin_locking();
  all_.lock(options);
}

std::optional<LockMode> Locks::held_nearby(int rank) {
  const detail::Segment& segment = *port_.parts().segments.find(rank);
  if (writer_of(segment.control->lock) == own_rank_) {
    return LockMode::exclusive;
  }
  const LockClaim& claim = node_locks_.claim(segment);
  const bool shares = all_.is_locked() ? all_.has_other_share(rank, claim) : claim.shares != 0;
  return shares ? std::optional{LockMode::shared} : std::nullopt;
}

void Locks::unlock_with_checks(int rank) {
  const detail::Port::Parts& parts = port_.parts();
  const detail::Segment* const segment =
      rank_locks_.is_nearby(rank) ? parts.segments.find(rank) : nullptr;
  std::optional<LockMode> mode;
  if (segment != nullptr && !health_.is_closed()) {
    mode = held_nearby(rank);
  } else {
    health_.check_usable("unlock");
    health_.check_rank(rank, "unlock");
    if (deferred_.force_and_unlock(rank)) {
      return ports_.complete(rank, "unlock");
    }
    mode = rank_locks_.take_remote(rank);
  }
  if (!mode) {
    fail(ErrorCode::synchronization, parts.courier.describe("unlock"), " holds no lock on rank ",
         rank);
  }
  if (segment != nullptr && segment->mapped && port_.is_calm()) [[likely]] {
    node_locks_.leave(rank, *mode);
    detail::complete_direct();
  } else {
    rank_locks_.release(rank, *mode);
  }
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
  while (all_.is_locked()) {
    let_go([&] { all_.unlock(); });
  }
  FirstError{}.run([&] { deferred_.force(any_rank); });
  for (int rank = any_rank; const auto mode = rank_locks_.take_remote(rank); rank = any_rank) {
    let_go([&] { rank_locks_.release(rank, *mode); });
  }
  for (const int rank : port_.parts().courier.roster().node_ranks) {
    while (const auto mode = held_nearby(rank)) {
      let_go([&] { rank_locks_.release(rank, *mode); });
    }
  }
  return count;
}

} // namespace farside::sync
