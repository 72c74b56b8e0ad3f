/* Patches, accumulates and a shared counter on Global Arrays over ARMCI-MPI. */

#include <ga.h>
#include <macdecls.h>
#include <mpi.h>

enum { side = 64 };

int main(int argc, char** argv) {
  static double patch[side][side];
  MPI_Init(&argc, &argv);
  GA_Initialize();
  const int matrix = NGA_Create(C_DBL, 2, (int[]){side, side}, "matrix", NULL);
  const int counter = NGA_Create(C_LONG, 1, (int[]){1}, "counter", NULL);
  GA_Zero(matrix);
  GA_Zero(counter);

  /* Whoever draws a column's number adds that number to it and to all the columns before it. */
  int stride = side;
  for (int i = 0; i < side * side; ++i) {
    patch[i / side][i % side] = 1;
  }
  for (long column = 0; (column = NGA_Read_inc(counter, (int[]){0}, 1)) < side;) {
    double factor = (double)column;
    NGA_Acc(matrix, (int[]){0, 0}, (int[]){side - 1, (int)column}, patch, &stride, &factor);
  }
  GA_Sync();

  NGA_Get(matrix, (int[]){0, 0}, (int[]){side - 1, side - 1}, patch, &stride);
  for (int i = 0; i < side * side; ++i) {
    const int column = i % side;
    if (2 * patch[i / side][column] != (side - 1 + column) * (side - column)) {
      GA_Error("a wrong sum in column", column);
    }
  }
  GA_Destroy(counter);
  GA_Destroy(matrix);
  GA_Terminate();
  return MPI_Finalize();
}
