#pragma once

// How a call gets from a handle to its window, and from an exception to an error code.
//
// The calls have MPI's own signatures: one route exports them, and the other puts them in Open
// MPI's table. None is noexcept, because a program's error handler may throw.

#include "core/first_error.hpp"
#include "core/front_end/calls.hpp"
#include "mpi/failure.hpp"
#include "mpi/window/window.hpp"

#include <mpi.h>

#include <type_traits>

#define FARSIDE_INLINED __attribute__((always_inline))

namespace farside::mpi {

/// Each route defines this. Sees to it that the error handler of `handle` gets this thread's latest
/// failure, and returns what the call is to return.
[[gnu::cold]] int raise(MPI_Win handle);

/// `report_failure`, with the window's name.
[[gnu::cold, gnu::noinline]] inline void report_failure_on(MPI_Win handle,
                                                           const char* call) noexcept {
  std::string title;
  if (const Window* const window = windows.find(handle)) {
    FirstError{}.run([&] {
      window->learn_name();
      title = detail::title_of(window->native());
    });
  }
  report_failure(call, title);
}

template <class Body>
[[gnu::always_inline]] inline int guarded(const char* call, MPI_Win handle, Body body) {
  try {
    body();
    return MPI_SUCCESS;
  } catch (...) {
    report_failure_on(handle, call);
  }
  return raise(handle); // outside the catch block, since the handler need not return
}

[[gnu::noinline]] inline Window& find_window(MPI_Win handle) {
  Window* const window = windows.find(handle);
  if (window == nullptr) {
    refuse(MPI_ERR_WIN, "the handle is not that of a window, or the window has been freed");
  }
  return *window;
}

/// The general form of every call. Unless it is void, `Host` is the host's own call, which gets the
/// `arguments` if the window was left to it. Only a handle that is not found at once pays for that.
template <class Host = void, class Body, class... Arguments>
[[gnu::always_inline]] inline int on_window(const char* call, MPI_Win handle, Body body,
                                            [[maybe_unused]] Arguments... arguments) {
  Window* const window = windows.peek(handle);
  if constexpr (!std::is_void_v<Host>) {
    if (window == nullptr && is_hosts(handle)) [[unlikely]] {
      return Host{}(arguments...);
    }
  }
  return guarded(call, handle, [&]() FARSIDE_INLINED {
    body(window != nullptr ? *window : find_window(handle));
  });
}

/// A call whose cost counts in nanoseconds is compiled twice. Its short cut, for the commonest
/// arguments in an open epoch, takes no lock and calls nothing. For any others it jumps to its
/// general form through `out_of_line`, which leaves the arguments where they are.
enum class Form { short_cut, general };

template <auto call, class... Arguments> [[gnu::noinline]] int out_of_line(Arguments... arguments) {
  return call(arguments...);
}

/// For a pointer through which a call delivers something.
template <class T> T& output(T* pointer, const char* name) {
  if (pointer == nullptr) {
    refuse(MPI_ERR_ARG, "the argument ", name, " is null");
  }
  return *pointer;
}

} // namespace farside::mpi
