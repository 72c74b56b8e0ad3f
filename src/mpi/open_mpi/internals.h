#ifndef FARSIDE_MPI_OPEN_MPI_INTERNALS_H
#define FARSIDE_MPI_OPEN_MPI_INTERNALS_H

/* What MPI's public interface cannot do. These need Open MPI 4.1 or 5.0 and its development
 * headers. In any other build they do nothing, and return 0 or MPI_WIN_NULL. */

#include <mpi.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A window that has only a name, attributes and an error handler, and can be freed. The host's
 * own make a communicator, which waits for any MPI_Comm_idup that this process has begun. */
MPI_Win farside_ompi_make_shell(void);

/* Sends the error of a generalized request that has ended to the handler of `window`, or with
 * MPI_WIN_NULL to that of MPI_COMM_WORLD again. */
void farside_ompi_blame(MPI_Request request, MPI_Win window);

/* Equal for all the copies that MPI_Type_get_contents makes of one derived type. */
uintptr_t farside_ompi_type_identity(MPI_Datatype type);

#ifdef __cplusplus
}
#endif

#endif
