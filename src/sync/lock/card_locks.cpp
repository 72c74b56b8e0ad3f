#include "sync/lock/card_locks.hpp"

#include "core/first_error.hpp"
#include "sync/lock/node_locks.hpp"

#include <array>

namespace farside::sync {
namespace {

using namespace std::chrono_literals;
using detail::CardWords;
using detail::Pacer;
using detail::WordOp;

constexpr std::size_t lock_word = offsetof(CardWords, lock);
constexpr std::size_t guard_word = offsetof(CardWords, guard);

/// A part of a word.
struct Field {
  int shift;
  [[nodiscard]] constexpr std::uint64_t one() const noexcept { return std::uint64_t{1} << shift; }
  [[nodiscard]] constexpr std::uint64_t in(std::uint64_t word) const noexcept {
    return word >> shift & ((1U << 21) - 1);
  }
};
constexpr Field lock_readers{0};
constexpr Field lock_queue{21};
constexpr Field lock_writer{42}; ///< one more than its rank
constexpr Field guard_writers{0};
constexpr Field guard_alls{21};
constexpr Field guard_waiting{42};

constexpr int writer_in(std::uint64_t lock) noexcept {
  return static_cast<int>(lock_writer.in(lock)) - 1;
}
constexpr std::uint64_t as_writer(int rank) noexcept {
  return static_cast<std::uint64_t>(rank + 1) * lock_writer.one();
}
constexpr std::size_t word_of(Claim claim) noexcept {
  return claim == Claim::share ? lock_word : guard_word;
}
constexpr Field field_of(Claim claim) noexcept {
  return claim == Claim::share ? lock_readers : claim == Claim::writer ? guard_writers : guard_alls;
}

/// More guards spread the writers' atomics, and each costs every lock-all one.
constexpr int most_guards = 8;
/// How long a free lock waits for the ticket whose turn it is.
constexpr auto ticket_patience = 100ms;
/// How long a lock-all gives way to writers that only other lock-alls keep out. It must not for
/// ever: one of those may be waiting for this one.
constexpr auto lock_all_courtesy = 2ms;

} // namespace

/// One wait, and its search for a holder that is lost.
class CardLocks::Suspicion {
public:
  Suspicion(CardLocks& locks, const char* call) noexcept
      : pacer{locks.courier_, locks.port_.parts().health}, locks_{locks}, call_{call} {}

  /// Throws if a lost rank has such a claim at `home`. `whose` is as for `fail_poisoned`.
  void look_into(int home, Claim claim, const std::string& whose) {
    // Once a rank is lost, this needs a connection to every other, and their CPUs.
    if (pacer.elapsed() < next_look_) {
      return;
    }
    const int lost = locks_.courier_.find_lost(any_rank);
    has_seen_loss = lost != no_rank;
    if (has_seen_loss && pacer.has_lost(lost) && exceeds_ledgers(home, claim)) {
      fail_poisoned(locks_.courier_, whose, lost);
    }
  }

  template <class Describe> void pause(Describe describe, std::uint64_t ahead = 0) {
    if (std::exchange(has_counted_, false)) {
      next_look_ = pacer.elapsed() + 200ms;
    }
    pacer.pause([&] { return text(locks_.courier_.describe(call_), " waits for ", describe()); },
                ahead);
  }

  Pacer pacer;
  bool has_seen_loss = false;

private:
  [[nodiscard]] std::optional<Ledger::Counts> ask(int rank, int home, Claim claim) const try {
    const detail::Query query{detail::Question::ledger, static_cast<std::uint64_t>(home),
                              static_cast<std::uint64_t>(claim)};
    return ByteReader{locks_.port_.ask(rank, query, call_).text}.value<Ledger::Counts>();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::peer_failed) {
      throw;
    }
    return std::nullopt;
  }

  /// What had not ended before we read the word, of all that was made by afterwards, is the most
  /// that the survivors can have had in it.
  bool exceeds_ledgers(int home, Claim claim) {
    has_counted_ = true;
    const int ranks = locks_.courier_.roster().size();
    std::vector<std::uint64_t> ended;
    ended.reserve(static_cast<std::size_t>(ranks));
    for (int rank = 0; rank < ranks; ++rank) {
      ended.push_back(ask(rank, home, claim).value_or(Ledger::Counts{}).ended);
    }
    std::array read{WordOp{home, word_of(claim), 0}};
    locks_.exchange(read, call_);
    std::uint64_t theirs = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      const std::optional<Ledger::Counts> counts = ask(rank, home, claim);
      theirs += counts ? counts->made - ended[static_cast<std::size_t>(rank)] : 0;
    }
    return field_of(claim).in(read[0].found) > theirs;
  }

  CardLocks& locks_;
  const char* call_;
  Pacer::Clock::duration next_look_ = 500ms;
  bool has_counted_ = false;
};

void CardLocks::exchange(std::span<WordOp> ops, const char* call) {
  detail::exchange(port_.targets(), ops, call);
  for (const WordOp& op : ops) {
    if (op.lost) {
      throw courier_.roster().loss_of(op.rank, courier_.describe(call) + " failed");
    }
  }
}

void CardLocks::subtract(int rank, std::size_t word, std::uint64_t amount) {
  send(port_.targets(), {rank, word, -amount});
}

void CardLocks::end_claim(int rank, Claim claim) {
  Ledger::Entry& entry = ledger_.entry(rank, claim);
  send(port_.targets(), {rank, word_of(claim), -field_of(claim).one()}, &entry);
  entry.settle(nullptr);
}

int CardLocks::guard_count() const noexcept {
  return std::min(courier_.roster().node_count(), most_guards);
}

int CardLocks::guard_rank(int number) const noexcept {
  const team::Roster& roster = courier_.roster();
  return roster.leader_of(number * roster.node_count() / guard_count());
}

int CardLocks::own_guard() const {
  const team::Roster& roster = courier_.roster();
  const int nearest = roster.node * guard_count() / roster.node_count();
  for (int step = 0; step < guard_count(); ++step) {
    if (const int rank = guard_rank((nearest + step) % guard_count()); !roster.is_lost(rank)) {
      return rank;
    }
  }
  throw roster.loss_of(guard_rank(nearest), courier_.describe("lock") + " failed");
}

void CardLocks::acquire(int rank, LockKind kind) {
  const transport::ChoreBlock block; // a callback that wanted this lock would queue behind us
  if (enter(rank, kind) == Attempt::entered) [[likely]] {
    return;
  }
  // Without a word from us, a stream of lock-alls could keep us out for ever.
  std::array notice{WordOp{own_guard(), guard_word, guard_waiting.one()}};
  detail::exchange(port_.targets(), notice, "lock");
  FirstError errors;
  errors.run([&] {
    do {
      await_no_lock_all();
    } while (enter(rank, kind) != Attempt::entered);
  });
  errors.run([&] { subtract(notice[0].rank, guard_word, guard_waiting.one()); });
  errors.rethrow();
}

Attempt CardLocks::enter(int rank, LockKind kind) {
  const bool passes = kind == LockKind::part_of_all;
  std::uint64_t seen = 0;
  Attempt outcome = try_enter(rank, kind, passes, seen);
  if (outcome == Attempt::waits && lock_queue.in(seen) == 0) {
    outcome = try_enter(rank, kind, passes, seen); // the first may have overtaken our own release
  }
  if (outcome != Attempt::waits) {
    return outcome;
  }
  if (passes) {
    return await_turn(rank, kind, 0);
  }
  std::array join{WordOp{rank, offsetof(CardWords, next_ticket), 1},
                  WordOp{rank, lock_word, lock_queue.one()}};
  exchange(join, "lock");
  const std::uint64_t ticket = join[0].found;
  FirstError errors;
  errors.run([&] { outcome = await_turn(rank, kind, ticket); });
  errors.run([&] {
    subtract(rank, lock_word, lock_queue.one());
    send(port_.targets(), {rank, offsetof(CardWords, serving), ticket + 1, ticket});
  });
  errors.rethrow();
  return outcome;
}

Attempt CardLocks::try_enter(int rank, LockKind kind, bool has_turn, std::uint64_t& seen) {
  if (kind == LockKind::exclusive) {
    return try_exclusive(rank, has_turn, seen);
  }
  ledger_.entry(rank, Claim::share).expect();
  std::array share{WordOp{rank, lock_word, lock_readers.one()}};
  exchange(share, "lock");
  seen = share[0].found;
  if (writer_in(seen) == no_rank && (has_turn || lock_queue.in(seen) == 0)) {
    return Attempt::entered;
  }
  end_claim(rank, Claim::share);
  return Attempt::waits;
}

Attempt CardLocks::try_exclusive(int rank, bool has_turn, std::uint64_t& seen) {
  const int guard = own_guard();
  const std::uint64_t free = has_turn ? seen : 0;
  const std::uint64_t mine = as_writer(courier_.roster().rank);
  ledger_.entry(guard, Claim::writer).expect();
  std::array both{WordOp{rank, lock_word, free + mine, free},
                  WordOp{guard, guard_word, guard_writers.one()}};
  detail::exchange(port_.targets(), both, "lock");
  const auto& [lock, count] = both;
  seen = lock.found;
  const bool has_lock = !lock.lost && seen == free;
  const bool is_barred = !count.lost && guard_alls.in(count.found) != 0;
  if (has_lock && !count.lost && !is_barred) [[likely]] {
    const std::scoped_lock guarded{mutex_};
    persist([&] { guards_[rank] = guard; });
    return Attempt::entered;
  }
  if (has_lock) {
    subtract(rank, lock_word, mine);
  }
  end_claim(guard, Claim::writer);
  if (lock.lost) {
    throw courier_.roster().loss_of(rank, courier_.describe("lock") + " failed");
  }
  return is_barred ? Attempt::needs_permit : Attempt::waits;
}

Attempt CardLocks::await_turn(int rank, LockKind kind, std::uint64_t ticket) {
  const std::string whose = text("the lock of rank ", rank);
  Suspicion suspicion{*this, "lock"};
  Pacer& pacer = suspicion.pacer;
  std::uint64_t last_serving = 0;
  Pacer::Clock::duration last_change{};
  for (;;) {
    std::array look{WordOp{rank, lock_word, 0}, WordOp{rank, offsetof(CardWords, serving), 0}};
    exchange(look, "lock");
    std::uint64_t seen = look[0].found;
    const std::uint64_t serving = look[1].found;
    const int writer = writer_in(seen);
    const std::uint64_t readers = lock_readers.in(seen);
    const std::uint64_t ahead = ticket - std::min(ticket, serving);

    // While readers hold the lock, nothing shows whether the ticket before ours is a dead rank's.
    const bool has_turn = ahead == 0 || (suspicion.has_seen_loss && kind != LockKind::exclusive);
    if (has_turn && writer == no_rank && (readers == 0 || kind != LockKind::exclusive)) {
      if (const Attempt outcome = try_enter(rank, kind, true, seen); outcome != Attempt::waits) {
        return outcome;
      }
    } else if (writer != no_rank) {
      if (courier_.roster().has(writer) && pacer.has_lost(writer)) {
        fail_poisoned(courier_, whose, writer);
      }
    } else if (readers != 0) {
      suspicion.look_into(rank, Claim::share, whose);
    }

    if (std::exchange(last_serving, serving) != serving || writer != no_rank || readers != 0) {
      last_change = pacer.elapsed();
    } else if (ahead != 0 && pacer.elapsed() - last_change > ticket_patience) {
      send(port_.targets(), {rank, offsetof(CardWords, serving), serving + 1, serving});
    }
    suspicion.pause(
        [&] {
          return writer != no_rank ? text(whose, ": rank ", writer, " holds it exclusively")
                                   : text(whose, ": ", readers, " hold it shared");
        },
        ahead);
  }
}

void CardLocks::await_no_lock_all() {
  for (Suspicion suspicion{*this, "lock"};;) {
    std::array look{WordOp{own_guard(), guard_word, 0}};
    detail::exchange(port_.targets(), look, "lock");
    const std::uint64_t alls = guard_alls.in(look[0].found);
    if (look[0].lost || alls == 0) {
      return;
    }
    suspicion.look_into(look[0].rank, Claim::all, "the lock-all");
    suspicion.pause([&] { return text(alls, " ranks that have all locks"); });
  }
}

void CardLocks::release(int rank, LockMode mode) {
  if (mode == LockMode::shared) {
    return end_claim(rank, Claim::share);
  }
  std::unique_lock guarded{mutex_};
  const int guard = guards_.at(rank);
  guarded.unlock();
  subtract(rank, lock_word, as_writer(courier_.roster().rank));
  end_claim(guard, Claim::writer);
}

CardLocks::Guarded CardLocks::add_at_guards(std::uint64_t amount, Suspicion* suspicion) {
  std::array<WordOp, most_guards> room{};
  const std::span ops = std::span{room}.first(static_cast<std::size_t>(guard_count()));
  for (int number = 0; WordOp & op : ops) {
    op = {guard_rank(number++), guard_word, amount};
  }
  exchange(ops, "lock_all"); // writers may still be counted at a guard that is lost
  Guarded sum;
  for (const WordOp& op : ops) {
    sum.writers += guard_writers.in(op.found);
    sum.waiting += guard_waiting.in(op.found);
    if (suspicion != nullptr && guard_writers.in(op.found) != 0) {
      suspicion->look_into(op.rank, Claim::writer, "an exclusive lock");
    }
  }
  return sum;
}

void CardLocks::acquire_all() {
  Suspicion suspicion{*this, "lock_all"};
  const Pacer& pacer = suspicion.pacer;
  Guarded seen;
  const auto look_again = [&] {
    suspicion.pause([&] { return text(seen.writers, " exclusive locks"); });
    seen = add_at_guards(0, &suspicion);
  };
  for (int number = 0; number < guard_count(); ++number) {
    ledger_.entry(guard_rank(number), Claim::all); // so that nothing can fail half way
  }
  // Keeping new writers out until the old ones have left is what gets us in at all. But one of
  // those may need a second lock, so if any waits, we let go after a while.
  for (std::chrono::milliseconds patience = 1ms;; patience = std::min(2 * patience, 64ms)) {
    for (int number = 0; number < guard_count(); ++number) {
      ledger_.entry(guard_rank(number), Claim::all).expect();
    }
    bool holds = false;
    FirstError errors;
    errors.run([&] {
      seen = add_at_guards(guard_alls.one(), nullptr);
      if (patience == 1ms && seen.waiting != 0) {
        return; // they came first
      }
      for (const auto limit = pacer.elapsed() + patience;
           seen.writers != 0 && (seen.waiting == 0 || pacer.elapsed() < limit);) {
        look_again();
      }
      holds = seen.writers == 0;
    });
    if (holds) {
      return;
    }
    errors.run([&] { release_all(); });
    errors.rethrow();
    for (const auto limit = pacer.elapsed() + lock_all_courtesy;
         seen.waiting != 0 && (seen.writers != 0 || pacer.elapsed() < limit);) {
      look_again();
    }
  }
}

void CardLocks::release_all() {
  for (int number = 0; number < guard_count(); ++number) {
    end_claim(guard_rank(number), Claim::all);
  }
}

} // namespace farside::sync
