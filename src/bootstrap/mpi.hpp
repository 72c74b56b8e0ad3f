#pragma once

// All that the native library asks of MPI.

#include "core/bytes.hpp"

#include <mpi.h>

#include <functional>
#include <vector>

namespace farside::bootstrap {

/// True if this call started it.
bool start_mpi(int& argc, char**& argv);
void finish_mpi();

struct Place {
  int rank;
  int size;
};
/// Throws unless MPI is running and `communicator` is an intracommunicator.
Place place_in(MPI_Comm communicator);

/// Every rank's record. It calls `idle` while it waits, so that farside serves others meanwhile.
std::vector<Bytes> allgather(MPI_Comm communicator, ByteSpan mine,
                             const std::function<void()>& idle);

} // namespace farside::bootstrap
