/* The lock-all that holds at once: src/sync/lock/permit.hpp, arbiter.cpp and lock_all.cpp. No writer
 * is inside while a lock-all is held, and a writer that takes two locks in order deadlocks with
 * neither of two lock-alls. There are two nodes with one lock each. A question to the arbiter is
 * one step; all else interleaves, so that a permit may reach its node after a later withdrawal.
 *
 * BROKEN_NO_SECOND_LOOK  -> (all_held==0)
 * BROKEN_LATE_PERMIT     -> (all_held==0)
 * BROKEN_EARLY_SECOND    -> assertion violated
 * BROKEN_NEVER_LETS_GO   -> invalid end state
 */

#define NODES 2
#define NOBODY 255
#define LAST_GENERATION 5

bool locked[NODES];
byte permit[NODES];

/* The arbiter */
byte generation, holders, withdrawer = NOBODY;
bool listed[NODES];

/* For the checks alone. */
byte writers_inside, all_held;

#define HOLDS(node) (permit[node] % 2 == 1)

inline raise(node, value) {
  d_step { permit[node] = (permit[node] < value -> value : permit[node]) }
}

/* RankLocks::acquire */
inline lock(node) {
  do
  :: HOLDS(node) ->
    atomic { !locked[node] -> locked[node] = true }
#ifdef BROKEN_NO_SECOND_LOOK
    break
#else
    if
    :: HOLDS(node) -> break
    :: else -> locked[node] = false
    fi
#endif
  :: else ->
    atomic { holders == 0 -> listed[node] = true; given = generation }
#ifdef BROKEN_LATE_PERMIT
    permit[node] = 2 * given + 1
#else
    raise(node, 2 * given + 1)
#endif
  od;
  atomic { given = 0; assert(all_held == 0); writers_inside++ }
}

inline unlock(node) { d_step { writers_inside--; locked[node] = false } }

proctype writer() {
  byte given;
  lock(0);
  lock(1);
  unlock(1);
  unlock(0)
}

inline release_all() {
  d_step { holders--; withdrawer = (withdrawer == me -> NOBODY : withdrawer) }
}

/* LockAll::take_at_once. It may lose patience at any time. */
proctype locker_of_all(byte me) {
  byte mine, node;
again:
  if
  :: generation >= LAST_GENERATION -> goto done /* which bounds the model */
  :: else
  fi;
  atomic {
#ifndef BROKEN_EARLY_SECOND
    withdrawer == NOBODY;
#endif
    holders++; generation++; mine = generation;
    node = (withdrawer == NOBODY -> 0 : NODES);
    withdrawer = (withdrawer == NOBODY -> me : withdrawer)
  }
  do
  :: node < NODES && !listed[node] -> node++
  :: node < NODES && listed[node] ->
    raise(node, 2 * mine);
    if
    :: !locked[node] -> node++
#ifndef BROKEN_NEVER_LETS_GO
    :: locked[node] -> release_all(); !locked[node]; goto again
#endif
    fi
  :: node == NODES -> break
  od;
  atomic {
    if
    :: withdrawer == me -> listed[0] = false; listed[1] = false; withdrawer = NOBODY
    :: else
    fi
  }
  d_step { assert(writers_inside == 0); all_held++ }
  all_held--;
  release_all();
done:
  skip
}

init {
  atomic {
    if /* with permits to begin with, or without */
    :: permit[0] = 1; permit[1] = 1; listed[0] = true; listed[1] = true
    :: skip
    fi;
    run writer(); run locker_of_all(0); run locker_of_all(1)
  }
}
