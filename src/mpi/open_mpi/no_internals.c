#include "mpi/open_mpi/internals.h"

MPI_Win farside_ompi_make_shell(void) { return MPI_WIN_NULL; }

void farside_ompi_blame(MPI_Request request, MPI_Win window) { (void)request, (void)window; }

uintptr_t farside_ompi_type_identity(MPI_Datatype type) {
  (void)type;
  return 0;
}
