#pragma once

// The handle that a program gets is a shell: an empty window of the host's, on this process alone.
// The host keeps its name, its error handler, the program's attributes and its Fortran handle.

#include <mpi.h>

#include <atomic>
#include <functional>

namespace farside::mpi {

/// Whether the host can also make windows that are no shells. Open MPI is started without that
/// where there is no GPU.
extern std::atomic<bool> host_can_make_windows;

/// If the host has no room for another, one of light_shells.hpp.
MPI_Win make_shell();
/// Runs the program's attribute callbacks. Returns an MPI error code.
int free_shell(MPI_Win* shell);

/// Lends `use` a shell that is no window's, and whose errors return. One thread has it at a time.
void with_spare_shell(const std::function<void(MPI_Win)>& use);

/// Frees what making shells has taken from the host. A later shell takes it again.
void close_shells() noexcept;

} // namespace farside::mpi
