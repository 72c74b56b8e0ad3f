/* A program that knows only MPI: each rank puts its number to rank 0. */

#include <mpi.h>
#include <stddef.h>

int main(int argc, char** argv) {
  int rank = 0;
  int* base = NULL;
  MPI_Win window;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate(sizeof rank, sizeof rank, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
  MPI_Win_unlock(0, window);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
