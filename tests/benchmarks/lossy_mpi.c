// Preloaded, it sends every transfer nowhere, so that the benchmarks' validation has to object.

#include <mpi.h>

#define LOSE(name, ...) \
  int name(__VA_ARGS__) { return MPI_SUCCESS; }
#define TARGET int rank, MPI_Aint at, int target_count, MPI_Datatype target_type

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-inconsistent-declaration-parameter-name)
LOSE(MPI_Put, const void* source, int count, MPI_Datatype type, TARGET, MPI_Win window)
LOSE(MPI_Get, void* result, int count, MPI_Datatype type, TARGET, MPI_Win window)
LOSE(MPI_Accumulate, const void* source, int count, MPI_Datatype type, TARGET, MPI_Op op,
     MPI_Win window)
LOSE(MPI_Get_accumulate, const void* source, int count, MPI_Datatype type, void* result,
     int result_count, MPI_Datatype result_type, TARGET, MPI_Op op, MPI_Win window)
LOSE(MPI_Fetch_and_op, const void* source, void* result, MPI_Datatype type, int rank, MPI_Aint at,
     MPI_Op op, MPI_Win window)
LOSE(MPI_Compare_and_swap, const void* desired, const void* expected, void* result,
     MPI_Datatype type, int rank, MPI_Aint at, MPI_Win window)
// NOLINTEND(misc-unused-parameters, readability-inconsistent-declaration-parameter-name)
