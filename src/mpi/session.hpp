#pragma once

// The drop-in's hold on the runtime: from the first window until MPI ends.

#include <farside/runtime.hpp>

#include <mpi.h>

#include <atomic>
#include <cstddef>

namespace farside::mpi {

/// What the host's parameters ask for. FARSIDE_ variables override the settings.
struct Configuration {
  Settings settings;
  bool no_locks = false;
  bool single_intrinsic = false;
};

/// Each route defines this. It is called once, after MPI has started.
Configuration configure();

struct Session {
  Runtime runtime;
  bool no_locks;
  bool single_intrinsic;
  /// Of MPI_Init_thread.
  int thread_level;
  /// Of the attribute that keeps a communicator's team.
  int team_key;
};

/// Starts it if need be.
const Session& session();

/// Whether MPI_Init has been called, and MPI_Finalize has not.
bool has_world() noexcept;
/// Set for good once the program has called MPI_Session_init, after which MPI_COMM_SELF may be
/// missing.
extern std::atomic<bool> uses_mpi_sessions;
/// Whether MPI calls may come from several threads at once.
bool is_threaded();

/// One of the contexts that the program's threads use besides the default one. It lasts as long as
/// the session.
const Context& further_context(std::size_t index);

struct RankFailure {
  int rank = 0;
  int error_class = MPI_SUCCESS;
};

/// Collective, through the host alone. The lowest rank whose `my_class` is an error, if any. Ends
/// the job if it finds a rank that runs without farside.
RankFailure first_failure(MPI_Comm communicator, int my_class);

/// Collective the first time that `communicator` is used, and fails on all ranks or on none.
const Team& team_of(MPI_Comm communicator);

/// Collective over MPI_COMM_WORLD, just before `end_session`. If there is to be a profile, makes
/// sure that it has a team of the whole job, whatever the windows' communicators were.
void join_for_profile() noexcept;

/// Shuts the runtime down, which prints the statistics if they were asked for.
void end_session() noexcept;

} // namespace farside::mpi
