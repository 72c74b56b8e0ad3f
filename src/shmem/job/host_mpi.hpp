#pragma once

// The MPI by which the PEs meet. A program may start it before OpenSHMEM, after it, or never.

namespace farside::shmem {

/// Unless it runs already. It can start only once, so it then stays until the process exits.
void start_mpi(bool for_threads);
/// Whether `start_mpi` has started it, and nobody has ended it.
[[nodiscard]] bool owns_mpi() noexcept;
/// Has the launcher end every process. Returns if MPI is not running.
void abort_mpi(int status) noexcept;

} // namespace farside::shmem
