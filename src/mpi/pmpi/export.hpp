#pragma once

// How this library stands in front of the host's.

#include <farside/export.h>

#include <mpi.h>

#include <type_traits>

#include <dlfcn.h>

/// Begins the definition of PMPI_`name`, and makes MPI_`name` a weak alias of it. Fortran's
/// bindings call the one or the other, and a profiling tool can still come first.
#define FARSIDE_MPI(name) \
  extern "C" FARSIDE_API decltype(PMPI_##name) MPI_##name \
      __attribute__((weak, alias("PMPI_" #name))); \
  extern "C" FARSIDE_API int PMPI_##name

/// The host's own definition of a function that this library replaces.
#define FARSIDE_HOST(function) \
  ([] { \
    static auto* const found = reinterpret_cast<decltype(function)*>(dlsym(RTLD_NEXT, #function)); \
    return found; \
  }())

/// The first statement of a call on `win`: passes it on if that window was left to the host.
#define FARSIDE_UNLESS_HOSTS(name, ...) \
  if (farside::mpi::is_hosts(win)) \
  return FARSIDE_HOST(PMPI_##name)(__VA_ARGS__)

/// For calls that have no time for that. Names the `Host` that they give to `on_window`.
#define FARSIDE_NAME_HOST(name) \
  const auto host = [](auto... arguments) __attribute__((noinline)) { \
    return FARSIDE_HOST(PMPI_##name)(arguments...); \
  }; \
  using Host = std::remove_const_t<decltype(host)>
