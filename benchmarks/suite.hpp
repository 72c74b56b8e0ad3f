#pragma once

#include "harness.hpp"

namespace bench {

/// An API's patterns, and the only kind of world that they may be given. `start` is collective.
struct Suite {
  std::vector<Pattern> patterns;
  std::unique_ptr<World> (*start)();
};

Suite mpi_suite();
/// Only in a build with FARSIDE_BENCH_NATIVE. Without it, nothing but MPI is needed.
Suite native_suite();
/// Only in a build with FARSIDE_BENCH_SHMEM.
Suite shmem_suite();

} // namespace bench
