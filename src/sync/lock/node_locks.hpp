#pragma once

#include "sync/lock/contender.hpp"
#include "team/courier.hpp"
#include "window/health.hpp"
#include "window/segments.hpp"

#include <string>
#include <vector>

namespace farside::sync {

/// The locks of the caller's node, which it works in shared memory. Thread-safe.
class NodeLocks {
public:
  NodeLocks(const detail::Segments& segments, const team::Courier& courier,
            const detail::Health& health) noexcept
      : segments_{segments}, courier_{courier}, health_{health} {}

  [[nodiscard]] Permit permit() const noexcept { return Permit{segments_.header->permit}; }
  /// The caller's, on the lock of `segment`.
  [[nodiscard]] LockClaim& claim(const detail::Segment& segment) const noexcept {
    return segment.claims[courier_.roster().node_index];
  }

  /// Waits its turn for `rank`'s lock. False if it needs a permit first.
  bool enter(int rank, LockKind kind) const;
  void leave(int rank, LockMode mode) const noexcept;
  /// Returns a rank of the node that is locked exclusively, or `no_rank`.
  [[nodiscard]] int withdraw_permit(Generation generation) const noexcept;

  /// Poisons the lock if its writer, or a reader of this node, is lost.
  void judge_holders(const detail::Segment& segment) const;
  /// For a stall report. Only the owner knows the `readers` on other nodes.
  [[nodiscard]] std::string describe_holders(const detail::Segment& segment,
                                             std::vector<int> readers = {}) const;

private:
  const detail::Segments& segments_;
  const team::Courier& courier_;
  const detail::Health& health_;
};

/// `whose` is "the lock of rank 2", or "the lock-all".
[[noreturn]] void fail_poisoned(const team::Courier& courier, const std::string& whose,
                                int poisoner);

} // namespace farside::sync
