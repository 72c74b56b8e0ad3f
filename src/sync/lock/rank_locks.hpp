#pragma once

#include "sync/lock/arbitration.hpp"
#include "sync/lock/card_locks.hpp"
#include "sync/lock/lock_server.hpp"
#include "window/access/ports.hpp"

#include <mutex>
#include <span>
#include <unordered_map>

namespace farside::sync {

/// What travels with a lock's request to another node.
struct Riders {
  std::span<const detail::Transfer> transfers = {};
  bool unlock = false;
};

/// Takes and gives back one rank's lock, on whichever node that is. Thread-safe.
class RankLocks {
public:
  RankLocks(const detail::Segments& segments, const team::Courier& courier,
            const NodeLocks& node_locks, const Arbitration& arbitration, CardLocks& card_locks,
            detail::Ports& ports) noexcept
      : segments_{segments}, courier_{courier}, node_locks_{node_locks}, arbitration_{arbitration},
        card_locks_{card_locks}, ports_{ports} {}

  /// Null unless the cards carry this window's locks.
  [[nodiscard]] CardLocks* by_card() const noexcept {
    return segments_.card.synchronizes() ? &card_locks_ : nullptr;
  }
  /// Whether the caller works that lock in shared memory. All others count as remote.
  [[nodiscard]] bool is_nearby(int rank) const noexcept {
    return by_card() == nullptr && segments_.find(rank) != nullptr;
  }

  /// Waits its turn. True if the riders went with the request; else none of them has happened.
  bool acquire(int rank, LockKind kind, Riders riders = {});
  /// Completes the operations to `rank` and lets go, even if one of them failed.
  void release(int rank, LockMode mode);
  /// The same if they are complete already. It does not wait.
  void let_go(int rank, LockMode mode);

  /// Which remote locks the program holds, lock-all aside.
  [[nodiscard]] bool holds_remote(int rank);
  /// Strikes one off, the exclusive one first. `rank` may be `any_rank`, and is then replaced.
  std::optional<LockMode> take_remote(int& rank);

private:
  enum class Outcome : std::uint8_t { rode, granted, needs_permit };
  struct Held {
    bool exclusive = false;
    int shares = 0;
  };

  Outcome attempt(int rank, LockRequest request, Riders riders);
  Outcome ask_owner(int rank, LockRequest request, Riders riders);
  Outcome attempt_with_permit(int rank, Riders riders);

  const detail::Segments& segments_;
  const team::Courier& courier_;
  const NodeLocks& node_locks_;
  const Arbitration& arbitration_;
  CardLocks& card_locks_;
  detail::Ports& ports_;
  std::atomic<std::uint64_t> requests_ = 0;

  std::mutex mutex_; ///< of `held_`
  std::unordered_map<int, Held> held_;
};

} // namespace farside::sync
