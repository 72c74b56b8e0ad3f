#pragma once

#include "sync/lock/arbitration.hpp"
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
            const NodeLocks& node_locks, const Arbitration& arbitration,
            detail::Ports& ports) noexcept
      : segments_{segments}, courier_{courier}, node_locks_{node_locks},
        arbitration_{arbitration}, ports_{ports} {}

  /// Waits its turn. True if the riders went with the request; else none of them has happened.
  bool acquire(int rank, LockKind kind, Riders riders = {});
  /// Completes the operations to `rank` and lets go, even if one of them failed.
  void release(int rank, LockMode mode);
  /// Lets go of a part of a lock-all, whose operations are complete.
  void release_part(int rank);

  /// Which locks on other nodes the program holds, lock-all aside.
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
  detail::Ports& ports_;
  std::atomic<std::uint64_t> requests_ = 0;

  std::mutex mutex_; ///< of `held_`
  std::unordered_map<int, Held> held_;
};

} // namespace farside::sync
