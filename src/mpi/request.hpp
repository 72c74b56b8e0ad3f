#pragma once

// farside's requests as the host's own, so that they mix in MPI_Wait* and MPI_Test*.

#include <farside/request.hpp>

#include <mpi.h>

namespace farside::mpi {

/// For an operation that needs no waiting for.
MPI_Request finished_request();

/// A failure comes from MPI_Wait or MPI_Test, and names `call`.
MPI_Request to_mpi(Request request, const char* call);

/// Tells the host of operations that have ended. True if there were any.
bool complete_requests() noexcept;

} // namespace farside::mpi
