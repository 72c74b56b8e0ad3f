#pragma once

// How this library stands in front of the host's.

#include <farside/export.h>

#include <mpi.h>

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
