/* The scenes of native.cpp, in a program that knows only MPI. */

#include "insight/scenes.h"

#include <mpi.h>

#include <glob.h>

enum { ranks = 3, row_length = 2048 };
static int rank;
static volatile long sink; /* keeps a load that nothing needs */

static MPI_Win make(const char* name, int count, long** mine) {
  long* base = NULL;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(count * (MPI_Aint)sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD,
                   &base, &window);
  MPI_Win_set_name(window, name);
  memset(base, 0, (size_t)count * sizeof(long));
  MPI_Barrier(MPI_COMM_WORLD);
  if (mine != NULL) {
    *mine = base;
  }
  return window;
}

static void put(const long* value, int target, int index, MPI_Win window) {
  MPI_Put(value, 1, MPI_LONG, target, index, 1, MPI_LONG, window);
}

static void get(long* value, int target, int index, MPI_Win window) {
  MPI_Get(value, 1, MPI_LONG, target, index, 1, MPI_LONG, window);
}

static void end(MPI_Win window) {
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

/* So many syncs in a row would be a spin, which is given the put if it takes its time. */
static void linger_in(long round) {
  if (round == 64) {
    usleep(20000);
  }
}

static void stale(void) {
  long* mine = NULL;
  MPI_Win halo = make("halo", 8, &mine);
  long missed = 0;
  MPI_Win_lock_all(0, halo);
  for (long round = 1; round <= 100; ++round) {
    if (rank == 0) {
      put(&round, 1, 3, halo);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    linger_in(round);
    MPI_Win_sync(halo);
    linger_in(round);
    missed += rank == 1 && mine[3] != round;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_flush_all(halo);
  }
  if (rank == 1) {
    printf("stale in %ld of 100 rounds\n", missed);
  }
  end(halo);
}

static void buffers(void) {
  static long row[row_length];
  MPI_Win rows = make("rows", 2 * row_length, NULL);
  MPI_Win_fence(0, rows);
  if (rank == 0) { /* MPI lends even one element */
    put(row, 1, 5, rows);
    row[0] = 8;
  } else if (rank == 1) {
    MPI_Get(row, row_length, MPI_LONG, 2, 6, row_length, MPI_LONG, rows);
    printf("the early result is %s\n", row[1000] == 0 ? "right" : "wrong");
  }
  MPI_Win_fence(0, rows);
  MPI_Win_free(&rows);
}

static void early_word(void) {
  MPI_Win words = make("words", 8, NULL);
  MPI_Win_lock_all(0, words);
  if (rank == 0) {
    long word = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Rget(&word, 1, MPI_LONG, 1, 2, 1, MPI_LONG, words, &request);
    sink = word;
    MPI_Wait(&request,
             MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.*): it knows no Rget */
  }
  end(words);
}

static void races(void) {
  long value = 1;
  MPI_Win fenced = make("fenced", 8, NULL);
  MPI_Win flushed = make("flushed", 8, NULL);
  MPI_Win_fence(0, fenced);
  if (rank != 2) {
    put(&value, 2, 4, fenced);
  }
  MPI_Win_fence(0, fenced);

  MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, flushed);
  if (rank == 0) {
    put(&value, 2, 5, flushed);
  } else if (rank == 1) {
    usleep(20000);
    get(&value, 2, 5, flushed);
  }
  MPI_Win_unlock(2, flushed);
  MPI_Win_free(&flushed);
  MPI_Win_free(&fenced);
}

static void crossed(void) {
  MPI_Win one = make("one", 8, NULL);
  MPI_Win other = make("other", 8, NULL);
  MPI_Win_fence(0, rank == 1 ? other : one);
}

static void add_one(MPI_Win window) {
  long count = 0;
  get(&count, 0, 0, window);
  MPI_Win_flush(0, window);
  ++count;
  put(&count, 0, 0, window);
  MPI_Win_flush(0, window);
}

static void await_turn(long awaited, MPI_Win window) {
  for (long turn = -1; turn != awaited; sched_yield()) {
    MPI_Fetch_and_op(NULL, &turn, MPI_LONG, 1, 1, MPI_NO_OP, window);
    MPI_Win_flush(1, window);
  }
}

static void correct(void) {
  long* mine = NULL;
  long token = 1;
  MPI_Win window = make("orderly", 8, &mine);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  add_one(window);
  MPI_Win_unlock(0, window);
  MPI_Barrier(MPI_COMM_WORLD);

  MPI_Win_lock_all(0, window);
  for (int turn = 0; turn < 2 * ranks; ++turn) {
    if (turn % ranks == rank) {
      add_one(window);
    }
    if (turn < ranks) {
      MPI_Barrier(MPI_COMM_WORLD);
    } else {
      MPI_Bcast(&token, 1, MPI_LONG, turn % ranks, MPI_COMM_WORLD);
    }
  }
  MPI_Barrier(MPI_COMM_WORLD);

  if (rank != 0) {
    MPI_Recv(&token, 1, MPI_LONG, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  add_one(window);
  if (rank + 1 != ranks) {
    MPI_Send(&token, 1, MPI_LONG, rank + 1, 0, MPI_COMM_WORLD);
  }
  MPI_Barrier(MPI_COMM_WORLD);

  await_turn(rank, window);
  add_one(window);
  MPI_Accumulate(&token, 1, MPI_LONG, 1, 1, 1, MPI_LONG, MPI_SUM, window);
  await_turn(ranks, window);
  MPI_Win_sync(window);
  if (rank == 0) {
    printf("counted %ld\n", mine[0]);
  }
  end(window);
}

static void single_gets(void) {
  const char* const name = getenv("TEST_NAME");
  MPI_Win table = make(name != NULL ? name : "table", 1000, NULL);
  MPI_Win_lock_all(0, table);
  for (int index = 0; index < 5000; ++index) {
    long value = 0;
    get(&value, (rank + 1) % ranks, index * 7 % 1000, table);
    MPI_Win_flush((rank + 1) % ranks, table);
  }
  end(table);
}

static void errors(void) {
  long value = 0;
  MPI_Win bins = make("bins", 10, NULL);
  MPI_Win_lock_all(0, bins);
  if (rank == 0) {
    put(&value, 1, 12, bins);
  }
  end(bins);
}

/* Until all of its threads have stopped, or one of them would still answer. */
static void await_stop(int process) {
  char pattern[64];
  (void)snprintf(pattern, sizeof pattern, "/proc/%d/task/*/stat", process);
  for (size_t running = 1; running != 0; sched_yield()) {
    glob_t threads;
    running = glob(pattern, 0, NULL, &threads) != 0;
    for (size_t index = 0; index < threads.gl_pathc; ++index) {
      char line[256] = "";
      FILE* const file = fopen(threads.gl_pathv[index], "r");
      if (file != NULL) {
        running += fgets(line, sizeof line, file) == NULL || strstr(line, ") T ") == NULL;
        (void)fclose(file);
      }
    }
    globfree(&threads);
  }
}

/* Rank 1 stands still until the cue, and rank 0 waits for its answer. */
static void late_answer(void) {
  long memory = 0;
  int process = getpid();
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(&memory, sizeof memory, sizeof memory, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_set_name(window, "stuck");
  MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
  MPI_Bcast(&process, 1, MPI_INT, 1, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) {
    (void)raise(SIGSTOP);
  } else if (rank == 2) {
    await_cue();
    kill(process, SIGCONT);
  } else {
    const long one = 1;
    long old = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    await_stop(process);
    MPI_Rget_accumulate(&one, 1, MPI_LONG, &old, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, window,
                        &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.*): as above */
  }
  MPI_Barrier(MPI_COMM_WORLD);
  end(window);
}

static void late_fence(void) {
  MPI_Win steps = make("steps", 1, NULL);
  if (rank == 2) {
    await_cue();
  }
  MPI_Win_fence(0, steps);
  MPI_Win_free(&steps);
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {
      {"stale", stale},           {"buffers", buffers}, {"early-word", early_word},
      {"races", races},           {"crossed", crossed}, {"correct", correct},
      {"gets", single_gets},      {"errors", errors},   {"late-answer", late_answer},
      {"late-fence", late_fence}, {NULL, NULL}};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  play(scenes, argv + 1);
  return MPI_Finalize();
}
