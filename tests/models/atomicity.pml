/* Single atomics against bulk accumulates on one word: src/data/atomicity.cpp, and lock_free() in
 * include/farside/detail/direct.hpp. No addition may be lost.
 *
 * Each thread has a store buffer, as on x86: a plain store reaches memory at any later time, in
 * order, and a locked instruction empties the buffer first.
 *
 * BROKEN_NO_MEMBARRIER       -> (memory[1]==4)
 * BROKEN_NO_WAIT             -> (memory[1]==4)
 * BROKEN_ALONE_WHEN_MARKED   -> (memory[1]==4)
 * BROKEN_BACK_WITHOUT_STRIPES -> (memory[1]==4)
 * BROKEN_MODE_BEFORE_STRIPE  -> (memory[1]==4)
 */

#define THREADS 3
#define ADDITIONS 4

#define MODE 0
#define WORD 1
#define STRIPE 2
#define SLOT(thread) (3 + thread)

#define LOCK_FREE 0
#define SWITCHED 2
/* In between, the mode is a mark: an odd number that is new for each switch. */
byte switches;

byte memory[3 + THREADS];

/* No thread has more than four plain stores between two locked instructions. */
typedef Buffer { byte length; byte address[4]; byte value[4] }
Buffer buffers[THREADS];
hidden byte at;
byte finished;

inline store(where, what) {
  d_step {
    buffers[me].address[buffers[me].length] = where;
    buffers[me].value[buffers[me].length] = what;
    buffers[me].length++
  }
}

/* A thread sees its own latest store. */
inline load(where, into) {
  d_step {
    into = memory[where];
    for (at : 1 .. buffers[me].length) {
      into = (buffers[me].address[at - 1] == where -> buffers[me].value[at - 1] : into)
    }
    skip
  }
}

#define DRAINED(thread) (buffers[thread].length == 0)

inline write_back(thread) {
  d_step {
    !DRAINED(thread);
    memory[buffers[thread].address[0]] = buffers[thread].value[0];
    for (at : 0 .. 2) {
      buffers[thread].address[at] = buffers[thread].address[at + 1];
      buffers[thread].value[at] = buffers[thread].value[at + 1]
    }
    buffers[thread].address[3] = 0;
    buffers[thread].value[3] = 0;
    buffers[thread].length--
  }
}

active proctype hardware() {
end:
  do
  :: write_back(0)
  :: write_back(1)
  :: write_back(2)
  od
}

inline fetch_add() { d_step { DRAINED(me); memory[WORD]++ } }

inline take_stripe() { d_step { DRAINED(me) && memory[STRIPE] == 0; memory[STRIPE] = 1 } }

/* AtomicDomain::update_under_locks. */
inline add_under_stripe_lock() {
#ifdef BROKEN_MODE_BEFORE_STRIPE
  load(MODE, seen);
  take_stripe();
#else
  take_stripe();
  load(MODE, seen);
#endif
  if
#ifdef BROKEN_ALONE_WHEN_MARKED
  :: seen != LOCK_FREE ->
#else
  :: seen == SWITCHED ->
#endif
    load(WORD, seen);
    store(WORD, seen + 1)
  :: else -> fetch_add()
  fi;
  store(STRIPE, 0);
  seen = 0
}

inline single_add() {
  store(SLOT(me), 1);
  load(MODE, seen);
  if
  :: seen == LOCK_FREE -> fetch_add(); store(SLOT(me), 0)
  :: else -> store(SLOT(me), 0); add_under_stripe_lock()
  fi
}

/* AtomicDomain::note_single, once the credit is used up. */
inline switch_back() {
#ifndef BROKEN_BACK_WITHOUT_STRIPES
  take_stripe();
#endif
  load(MODE, seen);
  if
  :: seen == SWITCHED -> store(MODE, LOCK_FREE)
  :: else
  fi;
#ifndef BROKEN_BACK_WITHOUT_STRIPES
  store(STRIPE, 0);
#endif
  seen = 0
}

inline switch_to_locks() {
  d_step {
    DRAINED(me);
    if
    :: memory[MODE] == LOCK_FREE -> memory[MODE] = 2 * switches + 1; switches++
    :: else
    fi;
    mark = memory[MODE]
  }
  if
  :: mark == SWITCHED
  :: else ->
    if
    :: skip /* the kernel refuses membarrier, and the segment stays half way */
    :: true ->
#ifndef BROKEN_NO_MEMBARRIER
      for (seen : 0 .. THREADS - 1) { DRAINED(seen) }
#endif
#ifndef BROKEN_NO_WAIT
      for (seen : 0 .. THREADS - 1) { memory[SLOT(seen)] == 0 }
#endif
      skip;
      d_step { DRAINED(me); memory[MODE] = (memory[MODE] == mark -> SWITCHED : memory[MODE]) }
    fi
  fi;
  mark = 0
}

proctype thread(byte me) {
  byte seen, mark;
  if
  :: me == 0 -> single_add(); single_add()
  :: me == 1 -> switch_to_locks(); add_under_stripe_lock()
  :: me == 2 ->
    if
    :: single_add()
    :: add_under_stripe_lock() /* a thread that got no slot */
    :: switch_to_locks(); add_under_stripe_lock()
    :: switch_back(); single_add()
    :: switch_to_locks(); switch_back(); switch_to_locks(); add_under_stripe_lock()
    fi
  fi;
  d_step { DRAINED(me); finished++ }
}

init {
  atomic { run thread(0); run thread(1); run thread(2) }
  finished == THREADS;
  assert(memory[WORD] == ADDITIONS)
}
