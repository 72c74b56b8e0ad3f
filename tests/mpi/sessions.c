/* Programs that use MPI_Session_init, for jobs.sh.   sessions SCENE */

#include <mpi.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(MPI_SESSION_NULL) /* Open MPI 4 has none */

struct start {
  MPI_Session session;
  MPI_Comm everyone;
};

static struct start begin(const char* tag) {
  struct start made;
  MPI_Group group;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made.session);
  MPI_Group_from_session_pset(made.session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made.everyone);
  MPI_Group_free(&group);
  return made;
}

static void end(struct start* made) {
  MPI_Comm_free(&made->everyone);
  MPI_Session_finalize(&made->session);
}

/* Puts two words `stride` apart, and reads the second back. It leaves its datatype unfreed, so that
 * one of the next start may get the same handle. */
static void exchange(MPI_Comm everyone, int stride) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(everyone, &rank);
  MPI_Comm_size(everyone, &ranks);
  const int next = (rank + 1) % ranks;
  const long sent[2] = {10 + rank, 20 + rank};
  long memory[8] = {0};
  long back = 0;
  MPI_Win window;
  MPI_Datatype apart;
  MPI_Request request;
  MPI_Type_vector(2, 1, stride, MPI_LONG, &apart);
  MPI_Type_commit(&apart);
  MPI_Win_create(memory, sizeof memory, sizeof(long), MPI_INFO_NULL, everyone, &window);
  MPI_Win_lock_all(0, window);
  MPI_Rput(sent, 2, MPI_LONG, next, 0, 1, apart, window, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Win_flush(next, window);
  MPI_Rget(&back, 1, MPI_LONG, next, stride, 1, MPI_LONG, window, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  const int previous = (rank + ranks - 1) % ranks;
  const int is_right =
      back == sent[1] && memory[0] == 10 + previous && memory[stride] == 20 + previous;
  (void)fputs(is_right ? "right\n" : "wrong\n", stdout); /* one write, so that lines do not mix */
}

int main(int argc, char** argv) {
  const char* scene = argc > 1 ? argv[1] : "";
  struct start first = begin("first");
  exchange(first.everyone, 2);
  if (strcmp(scene, "overlapping") == 0) {
    struct start second = begin("second");
    end(&first);
    exchange(second.everyone, 3);
    end(&second);
  } else if (strcmp(scene, "again") == 0) {
    end(&first);
    struct start second = begin("second");
    exchange(second.everyone, 3);
    end(&second);
  } else if (strcmp(scene, "world-last") == 0) {
    MPI_Init(&argc, &argv);
    end(&first);
    exchange(MPI_COMM_WORLD, 3);
    MPI_Finalize();
  } else if (strcmp(scene, "world-within") == 0) {
    MPI_Init(&argc, &argv);
    MPI_Finalize();
    exchange(first.everyone, 3);
    end(&first);
  } else {
    end(&first);
  }
  return EXIT_SUCCESS;
}

#endif
