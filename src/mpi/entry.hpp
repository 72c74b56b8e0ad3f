#pragma once

// How a call gets from a handle to its window, and from an exception to an error code.

#include "mpi/failure.hpp"
#include "mpi/window.hpp"

#include <mpi.h>

namespace farside::mpi {

/// Each route defines this. Sees to it that the error handler of `handle` gets `error_class`, and
/// returns what the call is to return.
int raise(MPI_Win handle, int error_class) noexcept;

/// Inside a catch block.
[[gnu::cold, gnu::noinline]] inline int fail_call(const char* call, MPI_Win handle) noexcept {
  return raise(handle, report_failure(call));
}

template <class Body>
[[gnu::always_inline]] inline int guarded(const char* call, MPI_Win handle, Body body) noexcept {
  try {
    body();
    return MPI_SUCCESS;
  } catch (...) {
    return fail_call(call, handle);
  }
}

[[gnu::noinline]] inline Window& find_window(MPI_Win handle) {
  Window* const window = windows.find(handle);
  if (window == nullptr) {
    refuse(MPI_ERR_WIN, "the handle is not that of a window, or the window has been freed");
  }
  return *window;
}

/// The general form of every call.
template <class Body> int on_window(const char* call, MPI_Win handle, Body body) noexcept {
  return guarded(call, handle, [&] {
    Window* const window = windows.peek(handle);
    body(window != nullptr ? *window : find_window(handle));
  });
}

/// For a pointer through which a call delivers something.
template <class T> T& output(T* pointer, const char* name) {
  if (pointer == nullptr) {
    refuse(MPI_ERR_ARG, "the argument ", name, " is null");
  }
  return *pointer;
}

} // namespace farside::mpi
