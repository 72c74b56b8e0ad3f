/* The scenes of native.cpp, in OpenSHMEM. */

#include "insight/scenes.h"

#include <shmem.h>

enum { pes = 3, row_length = 2048 };
static int me;
static volatile long sink; /* keeps a load that nothing needs */
long halo[8], rows[2 * row_length], words[8], fenced[8], flushed[8], table[1000];

static void stale(void) {
  long missed = 0;
  for (long round = 1; round <= 100; ++round) {
    if (me == 0) {
      shmem_long_p(&halo[3], round, 1);
    }
    shmem_sync_all(); /* which, unlike a barrier, completes nothing */
    missed += me == 1 && halo[3] != round;
    shmem_sync_all();
    shmem_quiet();
  }
  if (me == 1) {
    printf("stale in %ld of 100 rounds\n", missed);
  }
}

static void buffers(void) {
  long row[row_length] = {0};
  if (me == 0) {
    shmem_long_put_nbi(&rows[5], row, row_length, 1);
    row[1000] = 8;
  } else if (me == 1) {
    shmem_long_get_nbi(row, &rows[6], row_length, 2);
    printf("the early result is %s\n", row[1000] == 0 ? "right" : "wrong");
  }
  shmem_barrier_all();
}

static void early_word(void) {
  long word = 0;
  if (me == 0) {
    shmem_long_get_nbi(&word, &words[2], 1, 1);
    sink = word;
  }
  shmem_barrier_all();
}

static void races(void) {
  long* const block = shmem_calloc(8, sizeof(long));
  if (me != 2) {
    shmem_long_p(&fenced[4], me, 2);
    shmem_long_p(&block[1], me, 2);
  }
  shmem_barrier_all();
  if (me == 0) {
    shmem_long_p(&flushed[5], 1, 2);
    shmem_quiet();
  } else if (me == 1) {
    usleep(20000);
    sink = shmem_long_g(&flushed[5], 2);
  }
  shmem_free(block);
}

static void crossed(void) {
  if (me == 1) {
    shmem_long_broadcast(SHMEM_TEAM_WORLD, words, halo, 1, 0);
  }
  shmem_barrier_all();
}

static void correct(void) {
  static long count, lock, flag, turn;
  static uint64_t arrived;
  const int next = (me + 1) % pes;
  shmem_set_lock(&lock);
  shmem_long_p(&count, shmem_long_g(&count, 0) + 1, 0);
  shmem_clear_lock(&lock);
  shmem_barrier_all();

  for (int each = 0; each < pes; ++each) {
    if (each == me) {
      shmem_long_p(&count, shmem_long_g(&count, 0) + 1, 0);
    }
    shmem_barrier_all();
  }

  shmem_long_wait_until(&flag, SHMEM_CMP_EQ, me != 0);
  shmem_long_p(&count, shmem_long_g(&count, 0) + 1, 0);
  shmem_quiet();
  if (next != 0) {
    shmem_long_p(&flag, 1, next); /* which has no quiet, and must arrive all the same */
  }
  shmem_long_wait_until(&turn, SHMEM_CMP_EQ, me != pes - 1);
  for (int each = 0; me == pes - 1 && each < pes - 1; ++each) {
    shmem_long_atomic_set(&turn, 1, each);
  }
  shmem_barrier_all();

  shmem_signal_wait_until(&arrived, SHMEM_CMP_GE, me != 0);
  shmem_long_p(&count, shmem_long_g(&count, 0) + 1, 0);
  shmem_quiet();
  shmem_long_put_signal(words, halo, 1, &arrived, 1, SHMEM_SIGNAL_ADD, next);
  shmem_barrier_all();

  while (shmem_long_atomic_fetch(&turn, pes - 1) != me) {
    sched_yield();
  }
  shmem_long_p(&count, shmem_long_g(&count, 0) + 1, 0);
  shmem_quiet();
  shmem_long_atomic_inc(&turn, pes - 1);
  shmem_barrier_all();
  shmem_long_get(&count, &count, 1, me); /* whose result is its source, by another mapping */
  if (me == 0) {
    printf("counted %ld\n", count);
  }
}

static void single_gets(void) {
  for (int index = 0; index < 5000; ++index) {
    sink = shmem_long_g(&table[index * 7 % 1000], (me + 1) % pes);
  }
}

static void late_fence(void) {
  if (me == 2) {
    await_cue();
  }
  shmem_barrier_all();
}

static void late_unlock(void) {
  static long lock;
  if (me == 2) {
    shmem_set_lock(&lock);
  }
  shmem_barrier_all();
  if (me == 1) {
    shmem_set_lock(&lock);
  } else if (me == 2) {
    await_cue();
  }
  if (me != 0) {
    shmem_clear_lock(&lock);
  }
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {
      {"stale", stale},      {"buffers", buffers},       {"early-word", early_word},
      {"races", races},      {"crossed", crossed},       {"correct", correct},
      {"gets", single_gets}, {"late-fence", late_fence}, {"late-unlock", late_unlock},
      {NULL, NULL}};
  (void)argc;
  shmem_init();
  me = shmem_my_pe();
  play(scenes, argv + 1);
  shmem_finalize();
  return 0;
}
