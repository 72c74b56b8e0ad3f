#include "sync/lock/node_locks.hpp"

namespace farside::sync {

using detail::Segment;

void fail_poisoned(const team::Courier& courier, const std::string& whose, int poisoner) {
  throw courier.roster().loss_of(poisoner, text(courier.describe("lock"), " failed, since ", whose,
                                                " is poisoned by its holder"));
}

bool NodeLocks::enter(int rank, LockKind kind) const {
  const Segment& segment = *segments_.find(rank);
  LockWords& lock = segment.control->lock;
  Contender contender{lock, permit(), claim(segment), kind, courier_.roster().rank};
  Attempt outcome = contender.attempt();
  if (outcome == Attempt::waits) [[unlikely]] {
    // A callback that ran here and asked for the same lock would queue behind this very call.
    const transport::ChoreBlock block;
    // If this throws, the ticket is never served. But then nobody can have the lock anyway.
    for (transport::Wait wait = courier_.wait(); outcome == Attempt::waits;
         outcome = contender.attempt()) {
      if (wait.is_slow()) {
        health_.check_usable();
        courier_.attend(wait);
        lock.suspected = true;
        judge_holders(segment);
        if (poisoner_of(lock) == no_rank) {
          health_.check_alive(rank, "lock");
        }
      }
      wait.step([&] {
        return text(courier_.describe("lock"), " waits for the lock of rank ", rank, ": ",
                    describe_holders(segment));
      });
    }
  }
  if (outcome == Attempt::poisoned) [[unlikely]] {
    fail_poisoned(courier_, text("the lock of rank ", rank), poisoner_of(lock));
  }
  courier_.engine().show_order_with_server();
  return outcome == Attempt::entered;
}

void NodeLocks::leave(int rank, LockMode mode) const noexcept {
  const Segment& segment = *segments_.find(rank);
  courier_.engine().show_order_with_server();
  if (mode == LockMode::exclusive) {
    leave_exclusive(segment.control->lock);
  } else {
    leave_shared(segment.control->lock, claim(segment));
  }
}

int NodeLocks::withdraw_permit(Generation generation) const noexcept {
  permit().withdraw(generation);
  for (const int rank : courier_.roster().node_ranks) {
    if (writer_of(segments_.find(rank)->control->lock) != no_rank) {
      return rank;
    }
  }
  return no_rank;
}

void NodeLocks::judge_holders(const Segment& segment) const {
  const team::Roster& roster = courier_.roster();
  LockWords& lock = segment.control->lock;
  if (const int writer = writer_of(lock); roster.has(writer)) {
    courier_.engine().watch(roster.peer(writer));
    if (roster.peer(writer).is_lost() && writer_of(lock) == writer) {
      poison(lock, writer);
    }
  }
  for (std::size_t index = 0; index < segment.claims.size(); ++index) {
    if (const int rank = roster.node_ranks[index]; roster.peer(rank).is_lost()) {
      if (segment.claims[index].shares != 0) {
        poison(lock, rank);
      } else if (segment.claims[index].tickets != 0) {
        lock.unordered = true;
      }
    }
  }
}

std::string NodeLocks::describe_holders(const Segment& segment, std::vector<int> readers) const {
  const LockWords& lock = segment.control->lock;
  if (const int writer = writer_of(lock); writer != no_rank) {
    return text("rank ", writer, " holds it exclusively");
  }
  for (std::size_t index = 0; index < segment.claims.size(); ++index) {
    if (segment.claims[index].shares != 0) {
      readers.push_back(courier_.roster().node_ranks[index]);
    }
  }
  return text(lock.holders.load(), " hold it shared",
              readers.empty() ? "" : ", among them rank " + team::list_ranks(readers));
}

} // namespace farside::sync
