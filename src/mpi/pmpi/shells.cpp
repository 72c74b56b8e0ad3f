#include "mpi/pmpi/shells.hpp"

#include "mpi/failure.hpp"
#include "mpi/open_mpi/internals.h"
#include "mpi/pmpi/export.hpp"
#include "mpi/pmpi/light_shells.hpp"
#include "mpi/session.hpp"

#include <mutex>

namespace farside::mpi {
namespace {

/// Making a window is collective, so threads take turns. An error handler may come here again.
std::recursive_mutex shells_mutex;
/// This process, on a communicator that has none of the program's attributes to copy.
MPI_Comm alone = MPI_COMM_NULL;
MPI_Win spare_handle = MPI_WIN_NULL;
std::atomic<int> host_shells = 0;

#if defined(MPI_SESSION_NULL)
/// For `alone`, in a program without MPI_COMM_SELF. Its own sessions may end in any order.
MPI_Session own_session = MPI_SESSION_NULL;

void make_alone_in_session() {
  if (own_session == MPI_SESSION_NULL) {
    check_host(FARSIDE_HOST(PMPI_Session_init)(MPI_INFO_NULL, MPI_ERRORS_RETURN, &own_session),
               "MPI_Session_init");
  }
  MPI_Group self = MPI_GROUP_NULL;
  check_host(PMPI_Group_from_session_pset(own_session, "mpi://SELF", &self),
             "MPI_Group_from_session_pset");
  const int code =
      PMPI_Comm_create_from_group(self, "farside.shells", MPI_INFO_NULL, MPI_ERRORS_RETURN, &alone);
  PMPI_Group_free(&self);
  check_host(code, "MPI_Comm_create_from_group");
}
#endif

MPI_Comm alone_communicator() {
#if defined(MPI_SESSION_NULL)
  if (alone == MPI_COMM_NULL && !has_world()) {
    make_alone_in_session();
  }
#endif
  if (alone == MPI_COMM_NULL) {
    check_host(PMPI_Comm_split(MPI_COMM_SELF, 0, 0, &alone), "MPI_Comm_split");
    PMPI_Comm_set_errhandler(alone, MPI_ERRORS_RETURN);
  }
  return alone;
}

MPI_Win make_host_shell() {
  void* base = nullptr;
  MPI_Win shell = MPI_WIN_NULL;
  check_host(
      FARSIDE_HOST(PMPI_Win_allocate)(0, 1, MPI_INFO_NULL, alone_communicator(), &base, &shell),
      "MPI_Win_allocate");
  return shell;
}

/// A window takes one of MPICH's 2,048 context ids, and MPICH crashes if it finds none.
bool host_has_room() {
  MPI_Comm trial = MPI_COMM_NULL;
  if (PMPI_Comm_dup(alone_communicator(), &trial) != MPI_SUCCESS) {
    return false;
  }
  PMPI_Comm_free(&trial);
  return true;
}

MPI_Win spare_shell() {
  if (spare_handle == MPI_WIN_NULL) {
    if (!host_has_room()) {
      refuse(MPI_ERR_NO_MEM, "the host MPI has no room for another communicator; free some");
    }
    spare_handle = make_host_shell();
    FARSIDE_HOST(PMPI_Win_set_errhandler)(spare_handle, MPI_ERRORS_RETURN);
  }
  return spare_handle;
}

bool needs_light_shell() {
#if defined(OPEN_MPI)
  return false;
#else
  // Half of the ids stay for the program's communicators. But only the host's shells can hold
  // Fortran's attributes, so a Fortran program gets as many of those as there is room for.
  constexpr int enough = 1024;
  spare_shell(); // while there is room for it
  return (host_shells >= enough && dlsym(RTLD_DEFAULT, "pmpi_win_set_attr_") == nullptr) ||
         !host_has_room();
#endif
}

} // namespace

constinit std::atomic<bool> host_can_make_windows = true;

MPI_Win make_shell() {
  MPI_Win shell = farside_ompi_make_shell();
  if (shell == MPI_WIN_NULL) {
    const std::lock_guard lock{shells_mutex};
    if (needs_light_shell()) {
      return make_light_shell();
    }
    shell = make_host_shell();
  }
  ++host_shells;
  return shell;
}

int free_shell(MPI_Win* shell) {
  if (is_light(*shell)) {
    return free_light_shell(shell);
  }
  --host_shells;
  return FARSIDE_HOST(PMPI_Win_free)(shell);
}

void with_spare_shell(const std::function<void(MPI_Win)>& use) {
  const std::lock_guard lock{shells_mutex};
  use(spare_shell());
}

void close_shells() noexcept {
  const std::lock_guard lock{shells_mutex};
  if (spare_handle != MPI_WIN_NULL) {
    FARSIDE_HOST(PMPI_Win_free)(&spare_handle);
  }
  if (alone != MPI_COMM_NULL) {
    PMPI_Comm_free(&alone);
  }
#if defined(MPI_SESSION_NULL)
  if (own_session != MPI_SESSION_NULL) {
    FARSIDE_HOST(PMPI_Session_finalize)(&own_session);
    own_session = MPI_SESSION_NULL;
  }
#endif
}

} // namespace farside::mpi
