#pragma once

#include "sync/lock/arbiter.hpp"
#include "sync/lock/ledger.hpp"
#include "sync/lock/node_locks.hpp"
#include "transport/server/exposure.hpp"

#include <array>
#include <list>
#include <map>
#include <optional>
#include <vector>

namespace farside::sync {

/// What `Question::lock` asks for, in one word.
struct LockRequest {
  LockKind kind;
  /// For the owner's node, if the writer has just been given one.
  std::optional<Generation> permit = std::nullopt;

  [[nodiscard]] std::uint64_t encode() const noexcept {
    return (permit ? *permit + 1 : 0) << 2 | static_cast<std::uint64_t>(kind);
  }
  static LockRequest decode(std::uint64_t word) noexcept {
    return {std::min(static_cast<LockKind>(word & 3), LockKind::part_of_all),
            word >> 2 != 0 ? std::optional{(word >> 2) - 1} : std::nullopt};
  }
};

/// The letter that follows a declined request.
struct LockOutcome {
  std::int32_t attempt; ///< an Attempt, widened to leave no padding to send
  std::int32_t poisoner;
};

/// What a rank does for those of other nodes: it holds their place at its own lock, and speaks for
/// its node's permit. Rank 0 also has the arbiter. Its state is under the server's lock.
class LockServer final : public transport::Respondent {
public:
  /// With `permits`, every node has one to begin with.
  LockServer(const detail::Segments& segments, const team::Courier& courier,
             const detail::Health& health, const NodeLocks& node_locks, Ledger& ledger,
             bool permits);

  std::optional<Bytes> answer(const transport::wire::Call& call, transport::Via via) override;
  bool resume() override;
  /// Poisons the lock if somebody has waited long and a holder is lost. Takes the server's lock.
  void check_holders();

private:
  struct Waiter {
    Contender contender;
    int rank;
    team::Tag tag;
    Attempt outcome;
  };

  using Queue = std::list<Waiter>;

  [[nodiscard]] bool has_waiters() const noexcept {
    return !queues_[0].empty() || !queues_[1].empty();
  }
  /// True if it has its outcome, and has been told.
  bool try_to_serve(Waiter& waiter);
  bool request(int rank, LockRequest request, team::Tag tag);
  void unlock(int rank, LockMode mode) noexcept;
  [[nodiscard]] std::vector<int> readers() const;
  Standing standing() noexcept;
  Ruling arbitrate(const transport::wire::Call& call);

  const detail::Segment& own_;
  detail::NodeHeader& header_;
  const team::Courier& courier_;
  const detail::Health& health_;
  const NodeLocks& node_locks_;
  Ledger& ledger_;
  /// Those with tickets, in their order, and those that need none. Only the first of each can
  /// enter, so a poll costs the same however many wait.
  std::array<Queue, 2> queues_;
  Queue spare_;
  std::map<int, LockClaim> claims_; ///< of the ranks that have ever asked
  Arbiter arbiter_;
  std::atomic<bool> arbiter_in_doubt_ = false; ///< another rank has lost it
};

} // namespace farside::sync
