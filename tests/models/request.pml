/* The life of a request: RequestState in src/window/access/request.cpp. Its owner waits for it, lets go
 * early or gives it a callback, which may restart it, while another thread completes its pieces.
 * It must be recycled exactly once, never touched afterwards, and each callback must run once.
 *
 * BROKEN_TWO_FLAGS         -> !(recycled)
 * BROKEN_TOUCH_AFTERWARDS  -> !(recycled)
 * BROKEN_COUNT_AFTER_POST  -> !(recycled)
 */

#define RELEASED 1
#define HAS_CALLBACK 2
#define PIECE 4

byte word;
bool recycled;
byte callbacks_due;
byte restarts_left = 2;

byte posted;    /* pieces that the transport has yet to complete */
byte in_flight; /* the same, and the one that is being completed */
byte chores;    /* how often the request is in its worker's list */

inline touch() { assert(!recycled) }
inline recycle() { d_step { touch(); assert(in_flight == 0); recycled = true } }
inline defer() { d_step { touch(); chores++; assert(chores == 1) } }
inline fetch_or(bits) { d_step { touch(); before = word; word = word | bits } }

inline post() {
#ifdef BROKEN_COUNT_AFTER_POST
  d_step { posted++; in_flight++ }
  word = (word + PIECE) % 256
#else
  d_step { touch(); word = word + PIECE }
  d_step { posted++; in_flight++ }
#endif
}

/* An operation on the direct path has no piece. */
inline issue() {
  if
  :: skip
  :: post()
  :: post(); post()
  fi
}

inline release() {
  if
  :: word < PIECE -> recycle()
  :: else ->
    fetch_or(RELEASED);
#ifdef BROKEN_TWO_FLAGS
    before = word;
#endif
    if
    :: before < PIECE -> recycle()
    :: else
    fi
  fi
}

inline give_callback() {
  callbacks_due++;
  fetch_or(HAS_CALLBACK);
  if
  :: before < PIECE -> defer()
  :: else
  fi
}

inline let_go() {
  if
  :: release()
  :: give_callback()
  fi
}

/* Two threads poll the worker. Its lock lets one of them settle a piece at a time. */
bool worker_locked;

active [2] proctype poller() {
  byte before;
end:
  do
  :: d_step { posted > 0 && !worker_locked; posted--; worker_locked = true }
    touch(); /* records a failure, and reads the port */
    d_step { before = word; word = (word + 256 - PIECE) % 256; in_flight-- }
#ifdef BROKEN_TOUCH_AFTERWARDS
    touch();
#endif
    if
    :: before < 2 * PIECE && before != PIECE -> defer()
    :: else
    fi;
    worker_locked = false

  /* RequestState::run, with no lock. */
  :: d_step { chores > 0; chores-- }
    d_step { touch(); before = word; word = 0 }
    if
    :: (before & HAS_CALLBACK) == 0 -> recycle()
    :: else ->
      d_step { assert(in_flight == 0); assert(callbacks_due == 1); callbacks_due-- }
      if
      :: release()
      :: d_step { restarts_left > 0; restarts_left-- } issue(); let_go()
      fi
    fi
  od
}

active proctype owner() {
  byte before;
  issue();
  do
  :: d_step { word < PIECE; assert(in_flight == 0) } /* a wait returns */
    if
    :: d_step { restarts_left > 0; restarts_left-- } issue()
    :: break
    fi
  :: break
  od;
  let_go();

  timeout;
  assert(recycled && callbacks_due == 0)
}
