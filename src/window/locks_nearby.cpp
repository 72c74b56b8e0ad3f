// The locks of the caller's own node.

#include "window/locks.hpp"
#include "window/window_state.hpp"

namespace farside::detail {

std::string describe_holders(const WindowState& window, const Segment& segment,
                             std::vector<int> readers) {
  const sync::LockWord& word = segment.control->lock;
  if (const int writer = word.writer(); writer != no_rank) {
    return text("rank ", writer, " holds it exclusively");
  }
  for (std::size_t index = 0; index < segment.claims.size(); ++index) {
    if (segment.claims[index].shares != 0) {
      readers.push_back(window.roster().node_ranks[index]);
    }
  }
  return text(word.holders.load(), " hold it shared",
              readers.empty() ? "" : ", among them rank " + sync::list_ranks(readers));
}

void judge_holders(const WindowState& window, const Segment& segment) {
  const sync::Roster& roster = window.roster();
  sync::LockWord& word = segment.control->lock;
  if (const int writer = word.writer(); roster.has(writer)) {
    window.engine().watch(roster.peer(writer));
    if (roster.peer(writer).is_lost() && word.writer() == writer) {
      word.poison(writer);
    }
  }
  for (std::size_t index = 0; index < segment.claims.size(); ++index) {
    if (const int rank = roster.node_ranks[index]; roster.peer(rank).is_lost()) {
      if (segment.claims[index].shares != 0) {
        word.poison(rank);
      } else if (segment.claims[index].tickets != 0) {
        word.unordered = true;
      }
    }
  }
}

Locks::Locks(WindowState& window)
    : window_{window}, own_rank_{window.roster().rank}, first_rank_{window.segments().first} {
  mapped_words_.reserve(window.segments().nearby.size());
  for (const Segment& segment : window.segments().nearby) {
    mapped_words_.push_back(segment.mapped ? &segment.control->lock : nullptr);
  }
}

sync::LockWord* Locks::mapped_word(int rank) const noexcept {
  const std::size_t index = static_cast<unsigned>(rank) - static_cast<unsigned>(first_rank_);
  return index < mapped_words_.size() ? mapped_words_[index] : nullptr;
}

sync::LockClaim& Locks::claim(const Segment& segment) const noexcept {
  return segment.claims[window_.roster().node_index];
}

bool Locks::try_enter(const Segment& segment, LockKind kind) const noexcept {
  sync::LockWord& word = segment.control->lock;
  if (kind == LockKind::exclusive) {
    return word.try_enter(LockMode::exclusive, window_.roster().rank);
  }
  ++claim(segment).shares;
  const bool entered = word.try_enter(LockMode::shared, no_rank);
  if (!entered) {
    --claim(segment).shares;
  }
  return entered;
}

void Locks::enter(const Segment& segment, int rank, LockKind kind) const {
  sync::LockWord& word = segment.control->lock;
  const bool passes = kind == LockKind::part_of_all;
  if ((passes || !word.has_queue()) && try_enter(segment, kind)) [[likely]] {
    window_.engine().show_order_with_server();
    return;
  }
  // A callback that ran here and asked for the same lock would queue behind this very call.
  const transport::ChoreBlock block;
  ++claim(segment).tickets;
  const std::uint32_t ticket = passes ? 0 : word.take_ticket();
  // If this throws, the ticket is never served. But then nobody can have the lock anyway.
  for (transport::Wait wait = window_.courier().wait();;) {
    if (const int poisoner = word.poisoned_by.load() - 1; poisoner != no_rank) {
      fail_poisoned(rank, poisoner);
    }
    if ((passes || word.is_turn_of(ticket)) && word.admits(mode_of(kind)) &&
        try_enter(segment, kind)) {
      break;
    }
    if (wait.is_slow()) {
      window_.check_usable();
      window_.courier().attend(wait);
      word.suspected = true;
      judge_holders(window_, segment);
      if (word.poisoned_by == 0) {
        window_.check_alive(rank, "lock");
      }
    }
    wait.step([&] {
      return text(window_.courier().describe("lock"), " waits for the lock of rank ", rank, ": ",
                  describe_holders(window_, segment));
    });
  }
  if (!passes) {
    word.serve_next();
  }
  --claim(segment).tickets;
  window_.engine().show_order_with_server();
}

void Locks::leave(const Segment& segment, LockMode mode) const noexcept {
  window_.engine().show_order_with_server();
  segment.control->lock.leave(mode);
  if (mode == LockMode::shared) {
    --claim(segment).shares;
  }
}

void Locks::fail_poisoned(int rank, int poisoner) const {
  throw window_.roster().loss_of(poisoner, text(window_.courier().describe("lock"),
                                                " failed, since the lock of rank ", rank,
                                                " is poisoned by its holder"));
}

void Locks::lock(int rank, LockOptions options) {
  WindowState& window = window_; // or it is loaded again after each atomic
  sync::LockWord* const word = mapped_word(rank);
  if (word == nullptr || options.mode != LockMode::exclusive || !window.is_calm() ||
      window.is_revoked() || window.process().has_deferred_locks() ||
      !used_.load(std::memory_order_relaxed) || word->has_queue() ||
      !word->try_enter(LockMode::exclusive, own_rank_)) [[unlikely]] {
    lock_with_checks(rank, options);
  }
  window.engine().show_order_with_server();
}

void Locks::unlock(int rank) {
  sync::LockWord* const word = mapped_word(rank);
  if (word == nullptr || !window_.is_calm() || !word->is_held_by(own_rank_)) [[unlikely]] {
    unlock_with_checks(rank);
    return;
  }
  window_.engine().show_order_with_server();
  word->leave(LockMode::exclusive);
}

void Locks::lock_with_checks(int rank, LockOptions options) {
  window_.check_usable();
  window_.roster().check(rank);
  window_.check_alive(rank, "lock");
  if (window_.process().has_deferred_locks()) [[unlikely]] {
    force_this_threads_deferred();
  }
  used_.store(true, std::memory_order_relaxed);
  const LockKind kind =
      options.mode == LockMode::exclusive ? LockKind::exclusive : LockKind::shared;
  if (const Segment* segment = window_.segments().find(rank)) [[likely]] {
    enter(*segment, rank, kind);
  } else if (!options.deferred || !try_defer(rank, kind)) {
    lock_remote(rank, kind);
  }
}

void Locks::unlock_with_checks(int rank) {
  const Segment* const segment = window_.segments().find(rank);
  if (segment == nullptr || window_.is_closed()) {
    unlock_remote(rank);
    return;
  }
  const bool exclusive = segment->control->lock.writer() == window_.roster().rank;
  if (!exclusive && claim(*segment).shares <= (is_gating() && is_touched(rank) ? 1 : 0)) {
    fail_unlocked(rank);
  }
  const LockMode mode = exclusive ? LockMode::exclusive : LockMode::shared;
  if (segment->mapped && window_.is_calm()) [[likely]] {
    leave(*segment, mode);
  } else {
    release(rank, mode);
  }
}

} // namespace farside::detail
