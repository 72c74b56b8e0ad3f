/* Whole OpenSHMEM programs in C11, for jobs.sh. The argument names the scene. */

#include <mpi.h>
#include <mpp/shmem.h>
#include <pshmem.h>
#include <shmemx.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) require(condition, #condition)

static void require(int holds, const char* what) {
  if (!holds) {
    fprintf(stderr, "failed: %s\n", what);
    exit(9);
  }
}

static const char* scene;
static int me, next;
static long word = 7;
static long lock;
static unsigned char vast[1536 << 20];

/* In one write, which `puts` is not under MPICH, so that two PEs' lines stay apart. */
static void say(const char* line) { fputs(line, stdout); }

static int is(const char* name) { return strcmp(scene, name) == 0; }

static void start(void) {
  shmem_init();
  me = shmem_my_pe();
  next = (me + 1) % shmem_n_pes();
}

static void greet(void) {
  shmem_long_p(&word, me, next);
  shmem_barrier_all();
  printf("PE %d heard from %ld\n", me, word);
  shmem_barrier_all();
}

/* A profiler's version, which takes the place of the library's. */
static int profiled_puts;
void shmem_float_put(float* dest, const float* source, size_t nelems, int pe) {
  ++profiled_puts;
  pshmem_float_put(dest, source, nelems, pe);
}

static void generic_forms(void) {
  static float reals[2];
  static int counter;
  static uint64_t flag;
  const int* const readable = &counter;
  shmem_ctx_t context;
  start();
  REQUIRE(shmem_ctx_create(0, &context) == 0);
  shmem_put(reals, ((const float[]){1.5F, 2.5F}), 2, next);
  shmem_atomic_inc(&counter, next);
  shmem_atomic_inc(context, &counter, next);
  shmem_add(&counter, 3, next);
  shmem_signal_add(context, &flag, 2, next);
  shmem_signal_add(&flag, 1, next);
  shmem_ctx_quiet(context);
  shmem_wait_until(&flag, SHMEM_CMP_EQ, 3);
  shmem_quiet();
  REQUIRE(shmem_sync(SHMEM_TEAM_WORLD) == 0);
  shmem_sync(0, 0, shmem_n_pes(), &lock);
  REQUIRE(shmem_g(readable, next) == 5 && shmem_g(context, &reals[1], next) == 2.5F);
  shmem_sync_all();
  REQUIRE(shmem_sum_reduce(SHMEM_TEAM_WORLD, reals, reals, 2) == 0 && reals[0] == 3);
  REQUIRE(profiled_puts == 1);
  greet();
}

static void old_names(void) {
  start_pes(0);
  start_pes(0);
  me = _my_pe();
  next = (me + 1) % _num_pes();
  long* const block = shrealloc(shmalloc(8), 16);
  *block = 0;
  shmem_barrier_all();
  REQUIRE(shmem_long_fadd(block, 4, next) == 0);
  shmem_long_wait(block, 0);
  shfree(block);
  greet();
}

static long resident_kib(void) {
  long pages = 0;
  FILE* const file = fopen("/proc/self/statm", "r");
  REQUIRE(file != NULL && fscanf(file, "%*d %ld", &pages) == 1);
  fclose(file);
  return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

static void globals(void) {
  word = 11;
  vast[1 << 30] = 12;
  start();
  REQUIRE(shmem_g(&word, next) == 11 && shmem_g(&vast[1 << 30], next) == 12);
  REQUIRE(*(char*)shmem_ptr(&vast[1 << 30], next) == 12);
  REQUIRE(shmem_malloc(1) != NULL);
  shmem_barrier_all();
  const pid_t child = fork();
  if (child == 0) {
    const int had_values = word == 11 && vast[1 << 30] == 12;
    word = vast[1 << 30] = 13;
    exit(had_values ? 0 : 1);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  REQUIRE(word == 11 && vast[1 << 30] == 12);
  REQUIRE(resident_kib() < 100 << 10); /* of 1.5 GiB, and a heap of 512 MiB */
  shmem_barrier_all();
  greet();
}

static void sum_by_mpi(void) {
  int total = 0;
  MPI_Allreduce(&me, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  REQUIRE(total == 1);
}

static void with_mpi(void) {
  int provided = 0;
  if (is("mpi-first")) {
    MPI_Init(NULL, NULL);
    start();
  } else {
    start();
    REQUIRE(MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) == MPI_SUCCESS);
    REQUIRE(provided >= MPI_THREAD_FUNNELED);
  }
  long* base = NULL;
  MPI_Win window;
  MPI_Win_allocate(8, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
  MPI_Win_free(&window);
  sum_by_mpi();
  MPI_Finalize();
  greet();
  shmem_finalize();
}

static void again(void) {
  int running = 1;
  shmem_query_initialized(&running);
  REQUIRE(!running);
  for (int round = 0; round < 3; ++round) {
    start();
    start();
    REQUIRE(shmem_malloc(400 << 20) != NULL); /* which only a new heap has room for */
    shmem_finalize();
    greet();
    shmem_finalize();
    shmem_query_initialized(&running);
    REQUIRE(!running);
  }
}

static void buffer_a_line(void) {
  static char buffer[4096];
  FILE* const file = fdopen(dup(STDOUT_FILENO), "w");
  setvbuf(file, buffer, _IOFBF, sizeof buffer);
  fprintf(file, "PE %d has buffered this\n", me);
}

static void say_goodbye(void) {
  shmem_finalize();
  say("an exit handler ran\n");
}

/* PE 0 ends the job. The others have output in their buffers: one makes no call, and one finalizes.
 */
static void end_all(int status) {
  atexit(say_goodbye);
  start();
  atexit(say_goodbye);
  buffer_a_line();
  shmem_barrier_all();
  if (me == 0) {
    shmem_global_exit(status);
  }
  if (me == 2) {
    shmem_finalize();
  }
  pause();
}

/* PE 0 reports a failed check. Its exit must not cost the others what they have buffered. */
static int verdict(void) {
  start();
  buffer_a_line();
  shmem_finalize();
  return me == 0 ? 4 : 0;
}

/* PE 1 goes wrong, while PE 0 waits for it. */
static void misuse(void) {
  long local = 0;
  if (is("unstarted")) {
    shmem_long_p(&word, 1, 0);
  }
  start();
  char* const block = shmem_malloc(64);
  shmem_ctx_t context;
  shmem_ctx_create(0, &context);
  shmem_ctx_destroy(context);
  if (me == 0) {
    shmem_wait_until(&word, SHMEM_CMP_EQ, 0);
  } else if (is("private")) {
    shmem_long_atomic_add(&local, 1, 0);
  } else if (is("overrun")) {
    shmem_putmem(block, vast, 65, 0);
  } else if (is("misaligned")) {
    shmem_long_atomic_add((long*)(void*)(block + 4), 1, 0);
  } else if (is("pe")) {
    shmem_long_g(&word, 2);
  } else if (is("context")) {
    shmem_ctx_long_p(context, &word, 1, 0);
  } else if (is("unlocked")) {
    shmem_clear_lock(&lock);
  } else if (is("set")) {
    shmem_barrier(0, 1, 2, &lock);
  } else if (is("failing")) {
    exit(3);
  } else if (is("early")) {
    exit(0);
  }
  puts("still running");
}

/* PE 1 dies, and PE 0 goes on with the call that the second argument names. */
static void death(const char* call) {
  static long held;
  start();
  if (me == 1) {
    shmem_set_lock(&held);
  }
  shmem_barrier_all();
  if (me == 1) {
    usleep(100000);
    raise(SIGKILL);
  }
  while (strcmp(call, "barrier") == 0) {
    shmem_barrier_all();
  }
  while (strcmp(call, "fetch") == 0) {
    shmem_long_atomic_fetch_inc(&word, 1);
  }
  while (strcmp(call, "test") == 0) {
    shmem_long_test(&lock, SHMEM_CMP_NE, 0);
  }
  while (strcmp(call, "lock") == 0) {
    shmem_test_lock(&held);
  }
  shmem_long_wait_until(&lock, SHMEM_CMP_NE, 0);
}

int main(int argc, char** argv) {
  scene = argv[1];
  if (is("plain")) {
    int provided = 0;
    if (shmem_init_thread(SHMEM_THREAD_SINGLE, &provided) != 0) {
      say("shmem_init_thread has failed\n");
      return 0;
    }
    shmem_finalize();
  } else if (is("generic")) {
    generic_forms();
  } else if (is("old")) {
    old_names();
  } else if (is("globals")) {
    globals();
  } else if (is("mpi-first") || is("mpi-later")) {
    with_mpi();
  } else if (is("again")) {
    again();
  } else if (is("verdict")) {
    return verdict();
  } else if (is("exit") && argc > 2) {
    end_all(atoi(argv[2]));
  } else if (is("death") && argc > 2) {
    death(argv[2]);
  } else {
    misuse();
  }
  return 0;
}
