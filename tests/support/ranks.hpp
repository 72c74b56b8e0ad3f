#pragma once

// The GoogleTest main of programs that run under mpirun. It needs MPI but nothing of farside's.
//
// Every rank runs every test, and the ranks meet after each. A failure on any rank fails the test
// on all. A test that passes its time limit ends the run, and so does one whose other ranks still
// wait a few seconds after a fatal failure. TEST_TIME_FACTOR multiplies both limits.
//
//   --mpi-threads   start MPI with MPI_THREAD_MULTIPLE instead of MPI_THREAD_SINGLE
//   --mortal        run each rank under a parent that hides its SIGKILL from mpirun

#include <chrono>
#include <functional>

namespace farside::test {

/// In MPI_COMM_WORLD.
int my_rank();
int rank_count();

/// Over MPI_COMM_WORLD. Unlike MPI's own, these yield the core while they wait.
void mpi_barrier();
long long mpi_sum(long long value);

/// Gives the running test `limit` from now, in place of the usual 60 seconds.
void set_time_limit(std::chrono::seconds limit);

/// Has the waits above call `work`, until it is replaced. It may be empty.
void while_waiting(std::function<void()> work);

/// Collective. Ends MPI early, so that no MPI notices a rank's death. From then on the ranks no
/// longer meet, and each reports through its own exit status.
void end_mpi();

} // namespace farside::test
