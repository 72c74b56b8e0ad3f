#pragma once

// farside's requests as the host's own, so that they mix in MPI_Wait* and MPI_Test*.

#include <farside/request.hpp>

#include <mpi.h>

namespace farside::mpi {

/// For an operation that needs no waiting for.
MPI_Request finished_request();

/// A failure comes from MPI_Wait or MPI_Test, names `call`, and goes to the error handler of
/// `window`.
MPI_Request to_mpi(Request request, const char* call, MPI_Win window);
/// Before `window` is freed: its requests may outlive it.
void forget_requests(MPI_Win window) noexcept;

/// Tells the host of operations that have ended. True if there were any.
bool complete_requests() noexcept;
bool has_pending_requests() noexcept;

} // namespace farside::mpi
