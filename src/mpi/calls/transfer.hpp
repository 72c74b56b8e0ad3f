#pragma once

// From MPI's buffers, datatypes and operations to a native Operation, whatever they are.

#include "mpi/window/window.hpp"

#include <farside/operation.hpp>

#include <mpi.h>

namespace farside::mpi {

struct Buffer {
  const void* address = nullptr;
  MPI_Count count = 0;
  MPI_Datatype type = MPI_DATATYPE_NULL;

  friend bool operator==(const Buffer&, const Buffer&) = default;
};

struct Target {
  int rank = 0;
  MPI_Aint displacement = 0;
  MPI_Count count = 0;
  MPI_Datatype type = MPI_DATATYPE_NULL;
};

/// Where a request-based call delivers its request. Any other call leaves it empty.
struct Completer {
  const char* call = nullptr;
  MPI_Request* request = nullptr;
};

/// `action` is put or get.
void copy(Window& window, Action action, const Buffer& origin, const Target& target,
          Completer completer);
/// `result` is null unless the call fetches.
void accumulate(Window& window, const Buffer& source, const Buffer* result, const Target& target,
                MPI_Op operation, Completer completer);
void compare_and_swap(Window& window, const void* desired, const void* expected, void* result,
                      const Target& target);

} // namespace farside::mpi
