/* Parents and their spawned children add to each other through one window.
 *
 *   spawner one|several|by-name|bare      bare: the children drop farside again */

#include <mpi.h>

#include <stdio.h>
#include <string.h>

static MPI_Comm spawn(char* program, const char* scene) {
  char* arguments[] = {"a child", NULL};
  MPI_Comm children = MPI_COMM_NULL;
  if (strcmp(scene, "several") == 0) {
#if OMPI_MAJOR_VERSION == 5 && OMPI_MINOR_VERSION == 0 && OMPI_RELEASE_VERSION == 7
    const int commands = 1; /* with more, its mpirun crashes in PMIx, with or without farside */
#else
    const int commands = 2;
#endif
    MPI_Comm_spawn_multiple(commands, (char*[]){program, program}, (char**[]){arguments, arguments},
                            (int[]){2 / commands, 1}, (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, 0,
                            MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    return children;
  }
  char* bare[] = {"-u", "LD_PRELOAD", "OMPI_MCA_osc=^farside,ucx", program, "a child", NULL};
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  if (strcmp(scene, "by-name") == 0) {
    char* name = strrchr(program, '/');
    *name = '\0';
    MPI_Info_set(info, "wdir", program);
    program = name + 1;
  }
  const int is_bare = strcmp(scene, "bare") == 0;
  MPI_Comm_spawn(is_bare ? "/usr/bin/env" : program, is_bare ? bare : arguments, 1, info, 0,
                 MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
  MPI_Info_free(&info);
  return children;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm others = MPI_COMM_NULL;
  MPI_Comm_get_parent(&others);
  const int is_child = others != MPI_COMM_NULL;
  if (!is_child) {
    others = spawn(argv[0], argv[1]);
  }
  MPI_Comm all = MPI_COMM_NULL;
  MPI_Intercomm_merge(others, is_child, &all);
  MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(all, &rank);
  MPI_Comm_size(all, &ranks);

  int* sum = NULL;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, all, &sum, &window);
  const int mine = rank + 1;
  MPI_Win_fence(0, window);
  for (int to = 0; to < ranks; ++to) {
    MPI_Accumulate(&mine, 1, MPI_INT, to, 0, 1, MPI_INT, MPI_SUM, window);
  }
  MPI_Win_fence(0, window);
  printf("%s has %d\n", is_child ? argv[1] : "a parent", *sum);
  MPI_Win_free(&window);
  MPI_Comm_free(&all);
  MPI_Comm_disconnect(&others);
  return MPI_Finalize();
}
