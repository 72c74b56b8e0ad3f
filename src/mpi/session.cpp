#include "mpi/session.hpp"

#include "core/front_end/calls.hpp"
#include "core/spin.hpp"
#include "mpi/failure.hpp"
#include "mpi/progress.hpp"
#include "mpi/types/datatype.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <deque>
#include <exception>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

namespace farside::mpi {
namespace {

std::mutex start_mutex;
/// Not destroyed at exit: a program that ends without MPI_Finalize must not wait for other ranks.
Session* current = nullptr;
std::deque<Context>* further_contexts = nullptr; ///< likewise, and under the same mutex

/// A communicator's attribute. Empty if making the team failed.
using TeamSlot = std::optional<Team>;

int drop_team(MPI_Comm /*communicator*/, int /*key*/, void* team, void* /*extra*/) {
  delete static_cast<TeamSlot*>(team);
  return MPI_SUCCESS;
}

std::unique_ptr<Session> start() {
  const Configuration configuration = configure();
  int level = MPI_THREAD_MULTIPLE; // each of MPI's sessions has a level of its own
  int team_key = MPI_KEYVAL_INVALID;
  if (!has_world()) {
    uses_mpi_sessions = true;
  } else if (!uses_mpi_sessions) {
    PMPI_Query_thread(&level);
  }
  check_host(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, drop_team, &team_key, nullptr),
             "MPI_Comm_create_keyval");
  auto fresh = std::make_unique<Session>(Session{Runtime::local(configuration.settings),
                                                 configuration.no_locks,
                                                 configuration.single_intrinsic, level, team_key});
  couple_progress(fresh->runtime, level);
  return fresh;
}

TeamSlot& slot_of(MPI_Comm communicator) {
  const int key = session().team_key;
  TeamSlot* slot = nullptr;
  int found = 0;
  check_host(PMPI_Comm_get_attr(communicator, key, &slot, &found), "MPI_Comm_get_attr");
  if (found != 0) {
    return *slot;
  }
  auto fresh = std::make_unique<TeamSlot>();
  check_host(PMPI_Comm_set_attr(communicator, key, fresh.get()), "MPI_Comm_set_attr");
  return *fresh.release();
}

/// Drives farside meanwhile. It warns once after `patience`, unless that is 0.
void await_all_ranks(MPI_Request request, std::chrono::milliseconds patience, const char* warning) {
  const auto start = std::chrono::steady_clock::now();
  bool may_warn = patience.count() != 0;
  int done = 0;
  for (Backoff backoff; done == 0; backoff.pause()) {
    check_host(PMPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    progress_farside();
    if (may_warn && std::chrono::steady_clock::now() - start > patience) {
      may_warn = false;
      warn(warning);
    }
  }
}

} // namespace

const Session& session() {
  const std::lock_guard lock{start_mutex};
  if (current == nullptr) {
    current = start().release();
  }
  return *current;
}

bool has_world() noexcept {
  int started = 0;
  int finished = 0;
  PMPI_Initialized(&started);
  PMPI_Finalized(&finished);
  return started != 0 && finished == 0;
}

constinit std::atomic<bool> uses_mpi_sessions = false;

bool is_threaded() { return session().thread_level == MPI_THREAD_MULTIPLE || uses_mpi_sessions; }

const Context& further_context(std::size_t index) {
  const Runtime& runtime = session().runtime;
  const std::lock_guard lock{start_mutex};
  if (further_contexts == nullptr) {
    further_contexts = new std::deque<Context>;
  }
  while (further_contexts->size() <= index) {
    further_contexts->push_back(runtime.context());
  }
  return (*further_contexts)[index];
}

// Open MPI's own windows begin with just such a reduction, of communicator numbers, which are never
// negative. So a rank without farside takes part in this one, and shows in the result.
RankFailure first_failure(MPI_Comm communicator, int my_class) {
  constexpr int classes = 256;
  constexpr int no_failure = std::numeric_limits<int>::min();
  int rank = 0;
  PMPI_Comm_rank(communicator, &rank);
  const int mine = my_class == MPI_SUCCESS ? no_failure : -(rank * classes + my_class);
  int highest = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  check_host(PMPI_Iallreduce(&mine, &highest, 1, MPI_INT, MPI_MAX, communicator, &request),
             "MPI_Iallreduce");
#if defined(OPEN_MPI)
  constexpr std::chrono::seconds patience{0};
#else
  constexpr std::chrono::seconds patience{10}; // one without farside cannot be told from one late
#endif
  await_all_ranks(request, patience,
                  "making a window still waits for other ranks. If one of them runs without "
                  "farside, it will never end: start every rank with farside-run");
  if (highest >= 0) {
    // No error code could help: that rank stays inside the host's call for good.
    warn("cannot make a window, because a rank of the communicator runs without farside; start "
         "every rank with farside-run. Ending the job");
    PMPI_Abort(communicator, EXIT_FAILURE);
  }
  return highest == no_failure ? RankFailure{}
                               : RankFailure{-highest / classes, -highest % classes};
}

const Team& team_of(MPI_Comm communicator) {
  int inter = 0;
  check_host(PMPI_Comm_test_inter(communicator, &inter), "MPI_Comm_test_inter");
  if (inter != 0) {
    refuse(MPI_ERR_COMM, "a window cannot be made on an intercommunicator; merge it first");
  }
  TeamSlot* slot = nullptr;
  std::exception_ptr failure;
  int my_class = MPI_SUCCESS;
  try {
    slot = &slot_of(communicator);
    if (slot->has_value()) {
      return **slot;
    }
  } catch (...) {
    failure = std::current_exception();
    my_class = class_of_failure();
  }
  const RankFailure first = first_failure(communicator, my_class);
  if (failure != nullptr && first.error_class == my_class) {
    std::rethrow_exception(failure);
  }
  if (slot == nullptr || first.error_class != MPI_SUCCESS) {
    refuse(first.error_class, "farside could not start on rank ", first.rank);
  }
  return slot->emplace(session().runtime.team(communicator));
}

void join_for_profile() noexcept try {
  const Settings settings = with_environment(configure().settings);
  if (settings.profile.empty()) {
    return;
  }
  // A program that uses the native API too has had its profile written by its Runtime.
  std::array any{current != nullptr ? 1 : 0, detail::has_profiled() ? 1 : 0};
  MPI_Request request = MPI_REQUEST_NULL;
  check_host(
      PMPI_Iallreduce(MPI_IN_PLACE, any.data(), 2, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request),
      "MPI_Iallreduce");
  await_all_ranks(request, settings.stall_warning,
                  "MPI_Finalize waits for the other ranks' profiles. Do all have FARSIDE_PROFILE?");
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (any[1] == 0 && any[0] != 0) {
    team_of(MPI_COMM_WORLD);
  } else if (any[1] == 0 && rank == 0) {
    warn("the program has made no window, so there is no profile");
  }
} catch (const Error& error) {
  if (error.code() != ErrorCode::invalid_setting) { // which the first window has reported
    report_failure("MPI_Finalize");
  }
} catch (...) {
  report_failure("MPI_Finalize");
}

void end_session() noexcept {
  try {
    if (const std::unique_ptr<Session> ending{std::exchange(current, nullptr)}) {
      uncouple_progress();
      delete std::exchange(further_contexts, nullptr);
      forget_derived_types();
      ending->runtime.shutdown();
    } else if (const Settings settings = configure().settings; with_environment(settings).stats) {
      Runtime::local(settings).shutdown(); // so that a program without windows has its line too
    }
  } catch (...) {
    report_failure("MPI_Finalize");
  }
}

} // namespace farside::mpi
