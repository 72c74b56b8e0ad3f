/* The locks that a card carries: src/sync/lock/card_locks.cpp. A writer excludes readers, writers
 * and a lock-all, and nobody waits for ever: neither a writer that takes two locks in order, nor
 * those behind the ticket of a rank that has died. There are two locks and two guards. Each atomic
 * is one step. Two that are posted together take effect in either order, and a release at any later
 * time, after its sender's next attempt too.
 *
 * -DWITH_ALL has a lock-all take the place of the reader and of the rank that dies; check.sh runs
 * both casts.
 *
 * CASTS WITH_ALL
 * BROKEN_READER_STAYS   -> invalid end state
 * BROKEN_NO_SKIP        -> invalid end state
 * BROKEN_ONE_GUARD      -> assertion violated
 * BROKEN_NO_GUARD_CHECK -> (all_held==0)
 * BROKEN_NEVER_LETS_GO  -> invalid end state
 */

#if defined(BROKEN_ONE_GUARD) || defined(BROKEN_NO_GUARD_CHECK) || defined(BROKEN_NEVER_LETS_GO)
#define WITH_ALL
#endif

/* The fields of each lock's word, its tickets, and the fields of each guard's word. */
byte readers[2], queued[2], next[2], serving[2];
bool written[2];
byte writers[2], alls[2];

/* Releases that are on their way. */
byte less_readers, less_writers[2], less_alls[2];
bool less_written[2];

/* For the checks alone. */
byte writing[2], reading, all_held;

#define FREE(l) (!written[l] && readers[l] == 0)

active proctype card() {
end:
  do
  :: d_step { less_readers > 0 -> less_readers--; readers[0]-- }
  :: d_step { less_written[0] -> less_written[0] = false; written[0] = false }
  :: d_step { less_written[1] -> less_written[1] = false; written[1] = false }
  :: d_step { less_writers[0] > 0 -> less_writers[0]--; writers[0]-- }
  :: d_step { less_writers[1] > 0 -> less_writers[1]--; writers[1]-- }
  :: d_step { less_alls[0] > 0 -> less_alls[0]--; alls[0]-- }
  :: d_step { less_alls[1] > 0 -> less_alls[1]--; alls[1]-- }
  od
}

inline join(l) { d_step { ticket = next[l]; next[l]++; queued[l]++ } }

/* Leaving is posted too, but only lets others go on sooner or later. */
inline leave(l) {
  d_step { queued[l]--; serving[l] = (serving[l] == ticket -> ticket + 1 : serving[l]); ticket = 0 }
}

/* Time is not modelled, so a ticket that is alive may be skipped too. */
inline await_turn(l) {
  do
  :: serving[l] >= ticket -> break
#ifndef BROKEN_NO_SKIP
  :: d_step { serving[l] < ticket && FREE(l) -> serving[l]++ }
#endif
  od
}

inline swap_lock(l, has_turn) {
  d_step { got = FREE(l) && (has_turn || queued[l] == 0); written[l] = written[l] || got }
}

inline count_at_guard(g) {
#ifdef BROKEN_NO_GUARD_CHECK
  d_step { writers[g]++; barred = false }
#else
  d_step { writers[g]++; barred = alls[g] != 0 }
#endif
}

/* try_exclusive. Afterwards `got` says whether it is inside. */
inline try_exclusive(l, g, has_turn) {
  if
  :: swap_lock(l, has_turn); count_at_guard(g)
  :: count_at_guard(g); swap_lock(l, has_turn)
  fi;
  d_step {
    if
    :: got && !barred ->
      assert(all_held == 0);
      assert(writing[l] == 0 && (l != 0 || reading == 0));
      writing[l]++
    :: else -> less_written[l] = less_written[l] || got; less_writers[g]++; got = false
    fi
  }
}

/* Asking again only once that can succeed keeps the releases on their way few. */
inline lock(l, g) {
  do
  :: try_exclusive(l, g, false);
    if
    :: !got && !barred ->
      join(l);
      await_turn(l);
      do
      :: !got && !barred && FREE(l) && less_writers[g] == 0 -> try_exclusive(l, g, true)
      :: got || barred -> break
      od;
      leave(l)
    :: else
    fi;
    if
    :: got -> break
    :: else -> alls[g] == 0
    fi
  od
}

inline unlock(l, g) { d_step { writing[l]--; less_written[l] = true; less_writers[g]++ } }

active proctype nested_writer() {
  bool got, barred;
  byte ticket;
  lock(0, 0);
  lock(1, 0);
  unlock(1, 0);
  unlock(0, 0)
}

active proctype writer() {
  bool got, barred;
  byte ticket;
  lock(0, 1);
  unlock(0, 1)
}

#ifdef WITH_ALL
inline claim(g) { alls[g]++ }
inline release_all() { d_step { less_alls[0]++; less_alls[1]++ } }

active proctype lock_all() {
  byte attempts;
  do
  :: if
    :: claim(0); claim(1)
    :: claim(1); claim(0)
    fi;
    if
    :: writers[0] == 0 ->
#ifndef BROKEN_ONE_GUARD
      if
      :: writers[1] == 0 -> break
      :: writers[1] != 0
      fi
#else
      break
#endif
#ifndef BROKEN_NEVER_LETS_GO
    :: writers[0] != 0
#endif
    fi;
    release_all();
    /* Its second attempt is its last, so that the tickets stay few. */
    attempts++;
    if
    :: attempts == 2 -> goto done
    :: else
    fi
  od;
  atomic { assert(writing[0] + writing[1] == 0); all_held++ };
  all_held--;
  release_all();
done:
  skip
}
#else
inline try_shared(has_turn) {
  d_step {
    readers[0]++;
    got = !written[0] && (has_turn || queued[0] == 0);
#ifndef BROKEN_READER_STAYS
    less_readers = less_readers + (got -> 0 : 1)
#endif
  }
}

active proctype reader() {
  bool got;
  byte ticket;
  try_shared(false);
  if
  :: !got ->
    join(0);
    await_turn(0);
    do
    :: !got && !written[0] && less_readers == 0 -> try_shared(true)
    :: got -> break
    od;
    leave(0)
  :: else
  fi;
  d_step { assert(writing[0] == 0); reading++ };
  d_step { reading--; less_readers++ }
}

active proctype dies_in_the_queue() {
  byte ticket;
  join(0)
}
#endif
