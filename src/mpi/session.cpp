#include "mpi/session.hpp"

#include "mpi/failure.hpp"
#include "mpi/progress.hpp"

#include <memory>
#include <mutex>
#include <utility>

namespace farside::mpi {
namespace {

std::mutex start_mutex;
/// Not destroyed at exit: a program that ends without MPI_Finalize must not wait for other ranks.
Session* current = nullptr;

int drop_team(MPI_Comm /*communicator*/, int /*key*/, void* team, void* /*extra*/) {
  delete static_cast<Team*>(team);
  return MPI_SUCCESS;
}

std::unique_ptr<Session> start() {
  int started = 0;
  PMPI_Initialized(&started);
  if (started == 0) {
    refuse(MPI_ERR_OTHER, "farside's windows need MPI_Init or MPI_Init_thread; an MPI session "
                          "alone is not enough");
  }
  const Configuration configuration = configure();
  int level = MPI_THREAD_SINGLE;
  int team_key = MPI_KEYVAL_INVALID;
  PMPI_Query_thread(&level);
  check_host(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, drop_team, &team_key, nullptr),
             "MPI_Comm_create_keyval");
  auto fresh = std::make_unique<Session>(Session{Runtime::local(configuration.settings),
                                                 configuration.no_locks,
                                                 level == MPI_THREAD_MULTIPLE, team_key});
  couple_progress(fresh->runtime, level);
  return fresh;
}

} // namespace

const Session& session() {
  const std::lock_guard lock{start_mutex};
  if (current == nullptr) {
    current = start().release();
  }
  return *current;
}

const Team& team_of(MPI_Comm communicator) {
  const Session& running = session();
  Team* team = nullptr;
  int found = 0;
  check_host(PMPI_Comm_get_attr(communicator, running.team_key, &team, &found),
             "MPI_Comm_get_attr");
  if (found != 0) {
    return *team;
  }
  int inter = 0;
  PMPI_Comm_test_inter(communicator, &inter);
  if (inter != 0) {
    refuse(MPI_ERR_COMM, "a window cannot be made on an intercommunicator; merge it first");
  }
  auto fresh = std::make_unique<Team>(running.runtime.team(communicator));
  check_host(PMPI_Comm_set_attr(communicator, running.team_key, fresh.get()), "MPI_Comm_set_attr");
  return *fresh.release();
}

void end_session() noexcept {
  try {
    if (const std::unique_ptr<Session> ending{std::exchange(current, nullptr)}) {
      uncouple_progress();
      ending->runtime.shutdown();
    } else if (const Settings settings = configure().settings; with_environment(settings).stats) {
      Runtime::local(settings).shutdown(); // so that a program without windows has its line too
    }
  } catch (...) {
    report_failure("MPI_Finalize");
  }
}

} // namespace farside::mpi
