#include "shmem/job/host_mpi.hpp"

#include "core/text.hpp"

#include <farside/export.h>

#include <dlfcn.h>
#include <mpi.h>

#include <atomic>
#include <tuple>

namespace farside::shmem {
namespace {

std::atomic<bool> has_started_mpi = false;

bool ask(int (*query)(int*)) noexcept {
  int answer = 0;
  query(&answer);
  return answer != 0;
}

bool is_mpi_running() noexcept { return ask(PMPI_Initialized) && !ask(PMPI_Finalized); }

/// A second start would be an error, and a program that starts MPI after OpenSHMEM cannot know that
/// it is the second.
template <class... Level> int init_once(const char* name, int* argc, char*** argv, Level... level) {
  if (!has_started_mpi) {
    return reinterpret_cast<int (*)(int*, char***, Level...)>(::dlsym(RTLD_NEXT, name))(argc, argv,
                                                                                        level...);
  }
  if constexpr (sizeof...(level) != 0) {
    return PMPI_Query_thread(std::get<1>(std::tuple{level...}));
  }
  return MPI_SUCCESS;
}

} // namespace

void start_mpi(bool for_threads) {
  if (ask(PMPI_Finalized)) {
    fail(ErrorCode::invalid_argument, "the PEs meet through MPI, and MPI_Finalize has been called");
  }
  if (int provided = 0; !ask(PMPI_Initialized)) {
    if (MPI_Init_thread(nullptr, nullptr, for_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED,
                        &provided) != MPI_SUCCESS) {
      fail(ErrorCode::system, "MPI_Init_thread failed");
    }
    has_started_mpi = true;
  }
}

bool owns_mpi() noexcept { return has_started_mpi && is_mpi_running(); }

void abort_mpi(int status) noexcept {
  if (is_mpi_running()) {
    PMPI_Abort(MPI_COMM_WORLD, status);
  }
}

} // namespace farside::shmem

// The names with a P are for Fortran's bindings, profilers and the drop-in, which call those.
extern "C" {
FARSIDE_API int MPI_Init(int* argc, char*** argv) {
  return farside::shmem::init_once(__func__, argc, argv);
}
FARSIDE_API int PMPI_Init(int* argc, char*** argv) {
  return farside::shmem::init_once(__func__, argc, argv);
}
FARSIDE_API int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return farside::shmem::init_once(__func__, argc, argv, required, provided);
}
FARSIDE_API int PMPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return farside::shmem::init_once(__func__, argc, argv, required, provided);
}
}
