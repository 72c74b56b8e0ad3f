/* Whole-program behaviour, for jobs.sh.   job SCENE */

#include <mpi.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank;
static int ranks;
static long* memory;
static MPI_Win window;

/* Leaves the window locked. */
static void add_to_next(void) {
  const long one = 1;
  MPI_Win_lock_all(0, window);
  MPI_Accumulate(&one, 1, MPI_LONG, (rank + 1) % ranks, 0, 1, MPI_LONG, MPI_SUM, window);
  MPI_Win_flush_all(window);
}

static int finish(MPI_Comm self, int key, void* value, void* extra) {
  (void)self, (void)key, (void)value, (void)extra;
  MPI_Win_unlock_all(window);
  MPI_Win_fence(0, window);
  printf("rank %d has %ld\n", rank, *memory);
  return MPI_Win_free(&window);
}

/* The last rank dies holding rank 0's lock, which rank 0 then asks for. */
static void outlive(void) {
  long value = 0;
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  if (rank == ranks - 1) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Win_flush(0, window);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == ranks - 1) {
    (void)raise(SIGKILL);
  }
  const int lock = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
  MPI_Win_lock(MPI_LOCK_SHARED, ranks - 1, MPI_MODE_NOCHECK, window);
  int access = MPI_SUCCESS;
  while (access == MPI_SUCCESS) { /* mapped memory answers until the death is noticed */
    access = MPI_Get(&value, 1, MPI_LONG, ranks - 1, 0, 1, MPI_LONG, window);
    access = access != MPI_SUCCESS ? access : MPI_Win_flush(ranks - 1, window);
  }
  MPI_Win_unlock(ranks - 1, window);
  const int fence = MPI_Win_fence(0, window);
  const int freeing = MPI_Win_free(&window);
  printf("failed: lock %d, access %d, fence %d, free %d\n", lock != MPI_SUCCESS,
         access != MPI_SUCCESS, fence != MPI_SUCCESS, freeing != MPI_SUCCESS);
  (void)fflush(stdout);
  _exit(0); /* the host's MPI_Finalize would wait for the dead rank */
}

/* Rank 1 alone locks, puts and unlocks, 100 times. */
static void cycle(void) {
  const long one = 1;
  for (int i = 0; i < 100 && rank == 1; ++i) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(&one, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
    MPI_Win_unlock(0, window);
  }
}

int main(int argc, char** argv) {
  const char* scene = argc > 1 ? argv[1] : "plain";
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (strcmp(scene, "no-window") == 0) {
    return MPI_Finalize();
  }
  if (strcmp(scene, "free-in-finalize") == 0) {
    int key = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, finish, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  }

  MPI_Win_allocate(sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
  if (strcmp(scene, "death") == 0) {
    outlive();
  }
  if (strcmp(scene, "cycles") == 0) {
    cycle();
    MPI_Win_free(&window);
    return MPI_Finalize();
  }
  add_to_next();
  if (strcmp(scene, "out-of-range") == 0) {
    MPI_Put(memory, 1, MPI_LONG, 0, 1, 1, MPI_LONG, window);
    puts("still running");
  }
  if (strcmp(scene, "plain") == 0) {
    finish(MPI_COMM_SELF, 0, NULL, NULL);
  }
  return MPI_Finalize();
}
