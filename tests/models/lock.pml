/* A window's locks: src/sync/lock/contender.hpp, worked by ranks of the node (NodeLocks) and by the
 * owner for the others (LockServer). Writers are alone, nobody passes a rank that was already queued,
 * operations that ride with a request happen once and under the lock, and no survivor waits for
 * ever, at whichever step a rank of the node is killed.
 *
 * BROKEN_BARGING        -> &queued)==0)
 * BROKEN_RIDERS_GO_ON   -> (inside[0]
 * BROKEN_ALL_QUEUES     -> invalid end state
 * BROKEN_CLAIM_AFTER    -> invalid end state
 * BROKEN_TICKETS_STAY   -> invalid end state
 */

#define EXCLUSIVE 128
#define RANKS 4
#define VICTIM 0

mtype = { writer, reader, part_of_all, request, unlock, granted, declined, poisoned }

/* Two lock words. Only the second scene uses the second. */
byte holders[2], next_ticket[2], serving[2];
bool poison[2], unordered[2];
/* What the victim has of the first. */
byte claimed_shares, claimed_tickets;
bool killed;
bool first_scene;

/* For the checks alone. */
byte inside[2];    /* like `holders` */
byte queued;       /* a bit for each rank with a ticket */
byte ahead[RANKS]; /* `queued` when the rank asked */
byte rides[RANKS];

chan to_owner = [2] of { mtype, byte, mtype };
chan to_origin[RANKS] = [2] of { mtype };

#define ADMITS(lock, kind) (kind == writer -> holders[lock] == 0 : holders[lock] < EXCLUSIVE)
#define IS_TURN(lock, ticket) (serving[lock] == ticket || unordered[lock])
#ifdef BROKEN_ALL_QUEUES
#define PASSES(kind) false
#else
#define PASSES(kind) (kind == part_of_all)
#endif

/* The compare-and-swap of Contender::try_enter */
inline try_word(lock, kind, who) {
  d_step {
    entered = ADMITS(lock, kind);
    if
    :: entered ->
      holders[lock] = (kind == writer -> EXCLUSIVE + who : holders[lock] + 1);
      assert((kind == writer -> inside[lock] == 0 : inside[lock] < EXCLUSIVE));
      inside[lock] = (kind == writer -> EXCLUSIVE + who : inside[lock] + 1);
      assert((ahead[who] & queued) == 0 || unordered[lock]);
      queued = queued & ~(1 << who);
      ahead[who] = 0
    :: else
    fi
  }
}

inline leave_word(lock, kind) {
  d_step {
    holders[lock] = (kind == writer -> 0 : holders[lock] - 1);
    inside[lock] = (kind == writer -> 0 : inside[lock] - 1)
  }
}

/* The fast path's test, whose two loads are separate steps. */
inline look_at_queue(lock, kind, who) {
  d_step { ticket = next_ticket[lock]; ahead[who] = (first_scene -> queued : 0) }
#ifdef BROKEN_BARGING
  entered = true
#else
  entered = PASSES(kind) || ticket == serving[lock]
#endif
}

inline take_ticket(lock, who) {
  d_step { ticket = next_ticket[lock]; next_ticket[lock]++; queued = queued | (1 << who) }
}

inline claim(count, change) {
  if
  :: me == VICTIM && first_scene -> count = count + change
  :: else
  fi
}

/* Contender::try_enter */
inline try_enter(lock, kind) {
  if
  :: kind == writer -> try_word(lock, kind, me)
  :: else ->
#ifdef BROKEN_CLAIM_AFTER
    try_word(lock, kind, me);
    claim(claimed_shares, entered)
#else
    claim(claimed_shares, 1);
    try_word(lock, kind, me);
    claim(claimed_shares, entered - 1)
#endif
  fi
}

/* Contender::attempt, as NodeLocks::enter repeats it. Afterwards `entered` is false only if the lock is poisoned. */
inline enter(lock, kind) {
  look_at_queue(lock, kind, me);
  if
  :: entered -> try_enter(lock, kind)
  :: else
  fi;
  if
  :: entered
  :: else ->
    claim(claimed_tickets, 1);
    if
    :: PASSES(kind)
    :: else -> take_ticket(lock, me)
    fi;
    do
    :: poison[lock] -> break
    :: !poison[lock] && (PASSES(kind) || IS_TURN(lock, ticket)) && ADMITS(lock, kind) ->
      try_enter(lock, kind);
      if
      :: entered ->
        serving[lock] = serving[lock] + !PASSES(kind);
        claim(claimed_tickets, -1);
        break
      :: else
      fi
    od
  fi;
  ticket = 0
}

/* The first scene: one lock, two ranks of the node, one of which may be killed, and one afar. */
proctype nearby(byte me) {
  mtype kind;
  byte ticket;
  bool entered;
  {
    if
    :: kind = writer
    :: kind = reader
    fi;
    enter(0, kind);
    if
    :: entered ->
      leave_word(0, kind);
      claim(claimed_shares, -(kind == reader))
    :: else -> assert(killed)
    fi
  } unless { killed && me == VICTIM }
}

/* judge_holders, which a rank that has waited long runs, or has the owner run. */
proctype fate() {
  if
  :: skip
  :: killed = true;
    if
    :: holders[0] == EXCLUSIVE + VICTIM || claimed_shares != 0 -> poison[0] = true
#ifndef BROKEN_TICKETS_STAY
    :: holders[0] != EXCLUSIVE + VICTIM && claimed_shares == 0 && claimed_tickets != 0 ->
      unordered[0] = true
#endif
    :: else
    fi
  fi
}

inline ride(who, kind) {
  d_step {
    assert(inside[0] == (kind == writer -> EXCLUSIVE + who : inside[0] % EXCLUSIVE));
    assert(inside[0] != 0);
    rides[who]++
  }
}

/* A deferred lock: the request, an operation and the unlock share one batch. RankLocks::ask_owner */
proctype afar(byte me) {
  mtype kind;
  if
  :: kind = writer
  :: kind = reader
  fi;
  to_owner!request, me, kind;
  if
  :: to_origin[me]?granted
  :: to_origin[me]?declined ->
    if
    :: to_origin[me]?granted -> to_owner!unlock, me, kind; /* behind the operation again */
      rides[me] != 0
    :: to_origin[me]?poisoned -> assert(killed && rides[me] == 0); goto failed
    fi
  fi;
  assert(rides[me] == 1);
failed:
  skip
}

/* LockServer::request and LockServer::resume, for the one rank afar. */
proctype owner() {
  byte who, ticket;
  mtype kind;
  bool entered, waits;
end:
  do
  :: to_owner?request, who, kind ->
    look_at_queue(0, kind, who);
    if
    :: entered -> try_word(0, kind, who)
    :: else
    fi;
    if
    :: entered -> ride(who, kind); leave_word(0, kind); to_origin[who]!granted
    :: else ->
      take_ticket(0, who);
      waits = true;
#ifdef BROKEN_RIDERS_GO_ON
      ride(who, kind);
#endif
      to_origin[who]!declined
    fi
  :: to_owner?unlock, who, kind -> ride(who, kind); leave_word(0, kind)
  :: waits && poison[0] -> waits = false; to_origin[who]!poisoned
  :: waits && !poison[0] && IS_TURN(0, ticket) && ADMITS(0, kind) ->
    try_word(0, kind, who);
    if
    :: entered -> serving[0]++; waits = false; to_origin[who]!granted
    :: else
    fi
  od
}

/* The second scene: two lock-alls touch two targets in opposite orders, amid a writer on each. */
proctype sweeper(byte me) {
  byte ticket;
  bool entered;
  enter(me, part_of_all);
  enter(1 - me, part_of_all);
  leave_word(me, part_of_all);
  leave_word(1 - me, part_of_all)
}

proctype lone_writer(byte me) {
  byte ticket;
  bool entered;
  enter(me - 2, writer);
  leave_word(me - 2, writer)
}

init {
  atomic {
    if
    :: first_scene = true; run nearby(0); run nearby(1); run afar(2); run owner(); run fate()
    :: run sweeper(0); run sweeper(1); run lone_writer(2); run lone_writer(3)
    fi
  }
}
