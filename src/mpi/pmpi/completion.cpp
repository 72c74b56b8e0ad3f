// The standard ABI has no way to be called from inside the host's waits and tests. So in a build
// for it these stand in front of them, and complete farside's requests. With none pending they only
// pass the call on.

#include "mpi/calls/request.hpp"
#include "mpi/pmpi/export.hpp"
#include "mpi/progress.hpp"

#if !defined(OPEN_MPI) && !defined(MPICH)

#include "core/spin.hpp"

namespace farside::mpi {
namespace {

template <class Test, class... Arguments> int test_requests(Test* test, Arguments... arguments) {
  if (has_pending_requests()) {
    progress_farside();
  }
  return test(arguments...);
}

/// `test` gets where to say that the wait is over.
template <class Test, class Wait> int await_requests(Test test, Wait wait) {
  for (Backoff backoff; has_pending_requests(); backoff.pause()) {
    progress_farside();
    int is_over = 0;
    if (const int code = test(&is_over); code != MPI_SUCCESS || is_over != 0) {
      return code;
    }
  }
  return wait();
}

} // namespace
} // namespace farside::mpi

using namespace farside::mpi;

// clang-format off
FARSIDE_MPI(Test)(MPI_Request* request, int* flag, MPI_Status* status) {
  return test_requests(FARSIDE_HOST(PMPI_Test), request, flag, status);
}
FARSIDE_MPI(Testall)(int count, MPI_Request requests[], int* flag, MPI_Status* statuses) {
  return test_requests(FARSIDE_HOST(PMPI_Testall), count, requests, flag, statuses);
}
FARSIDE_MPI(Testany)(int count, MPI_Request requests[], int* index, int* flag, MPI_Status* status) {
  return test_requests(FARSIDE_HOST(PMPI_Testany), count, requests, index, flag, status);
}
FARSIDE_MPI(Testsome)(int count, MPI_Request requests[], int* ended, int indices[],
                      MPI_Status* statuses) {
  return test_requests(FARSIDE_HOST(PMPI_Testsome), count, requests, ended, indices, statuses);
}

FARSIDE_MPI(Request_get_status)(MPI_Request request, int* flag, MPI_Status* status) {
  return test_requests(FARSIDE_HOST(PMPI_Request_get_status), request, flag, status);
}
FARSIDE_MPI(Request_get_status_all)(int count, const MPI_Request requests[], int* flag,
                                    MPI_Status* statuses) {
  return test_requests(FARSIDE_HOST(PMPI_Request_get_status_all), count, requests, flag, statuses);
}
FARSIDE_MPI(Request_get_status_any)(int count, const MPI_Request requests[], int* index, int* flag,
                                    MPI_Status* status) {
  return test_requests(FARSIDE_HOST(PMPI_Request_get_status_any), count, requests, index, flag,
                       status);
}
FARSIDE_MPI(Request_get_status_some)(int count, const MPI_Request requests[], int* ended,
                                     int indices[], MPI_Status* statuses) {
  return test_requests(FARSIDE_HOST(PMPI_Request_get_status_some), count, requests, ended, indices,
                       statuses);
}

FARSIDE_MPI(Wait)(MPI_Request* request, MPI_Status* status) {
  return await_requests(
      [&](int* is_over) { return FARSIDE_HOST(PMPI_Test)(request, is_over, status); },
      [&] { return FARSIDE_HOST(PMPI_Wait)(request, status); });
}
FARSIDE_MPI(Waitall)(int count, MPI_Request requests[], MPI_Status* statuses) {
  return await_requests(
      [&](int* is_over) { return FARSIDE_HOST(PMPI_Testall)(count, requests, is_over, statuses); },
      [&] { return FARSIDE_HOST(PMPI_Waitall)(count, requests, statuses); });
}
FARSIDE_MPI(Waitany)(int count, MPI_Request requests[], int* index, MPI_Status* status) {
  return await_requests(
      [&](int* is_over) {
        return FARSIDE_HOST(PMPI_Testany)(count, requests, index, is_over, status);
      },
      [&] { return FARSIDE_HOST(PMPI_Waitany)(count, requests, index, status); });
}
FARSIDE_MPI(Waitsome)(int count, MPI_Request requests[], int* ended, int indices[],
                      MPI_Status* statuses) {
  return await_requests(
      [&](int* is_over) {
        const int code = FARSIDE_HOST(PMPI_Testsome)(count, requests, ended, indices, statuses);
        *is_over = code == MPI_SUCCESS && *ended != 0 ? 1 : 0;
        return code;
      },
      [&] { return FARSIDE_HOST(PMPI_Waitsome)(count, requests, ended, indices, statuses); });
}
// clang-format on

#endif
