#include "bootstrap/mpi.hpp"
#include "core/first_error.hpp"
#include "core/front_end/calls.hpp"
#include "runtime/process.hpp"
#include "team/handles.hpp"

#include <farside/runtime.hpp>

#include <exception>

namespace farside {

using detail::Access;
using detail::Process;

namespace {

/// The program's one Process, and who uses it.
struct Registry {
  std::mutex mutex;
  std::shared_ptr<Process> running;
  int handles = 0;
  int worlds = 0; ///< the handles among them that have one
  bool owns_mpi = false;
  std::atomic<bool> has_profiled = false;
};

Registry& registry() {
  static auto* const instance = persist([] { return new Registry; }); // a Runtime may be static
  return *instance;
}

/// The running one, or a new one. Null for lack of memory; else `leave` has to follow.
std::shared_ptr<Process> join(const Settings& settings) try {
  Registry& shared = registry();
  const std::scoped_lock lock{shared.mutex};
  if (!shared.running) {
    shared.running = persist([&] {
      try {
        return std::make_shared<Process>(with_environment(settings));
      } catch (const Error& error) {
        return std::make_shared<Process>(Settings{}, error);
      }
    });
  }
  ++shared.handles;
  return shared.running;
} catch (const std::bad_alloc&) {
  return nullptr;
}

/// Waits for the ranks of `world`, if given. The last to leave also closes the windows that remain,
/// and shuts down. While `unwinding` it waits for no rank's program.
void leave(Process& process, detail::TeamState* world, bool unwinding) {
  Registry& shared = registry();
  std::unique_lock lock{shared.mutex};
  const bool is_last = --shared.handles == 0;
  if (is_last) {
    shared.running.reset();
  }
  // A local handle does not keep MPI running: the drop-in's lasts until MPI ends.
  const bool is_last_world = world != nullptr && --shared.worlds == 0;
  const bool ends_mpi = (is_last || is_last_world) && std::exchange(shared.owns_mpi, false);
  lock.unlock();

  FirstError errors;
  if (is_last) {
    errors.run([&] { team::or_resign(process.engine(), [&] { process.end_windows(unwinding); }); });
  }
  if (world != nullptr && !unwinding) {
    errors.run([&] {
      team::monitored(*world, profile::CallKind::barrier, team::no_call,
                      [&] { world->barrier("shutdown"); });
    });
  }
  if ((is_last || (is_last_world && !process.profile_outlasts(*world))) &&
      process.finish_profile(world, unwinding || errors.any())) {
    shared.has_profiled = true;
  }
  if (is_last) {
    if (process.job_rank == no_rank && process.engine().settings().stats) {
      FirstError{}.run([&] { process.job_rank = bootstrap::place_in(MPI_COMM_WORLD).rank; });
    }
    process.stop();
  }
  if (ends_mpi && !unwinding && !errors.any()) { // MPI_Finalize would wait for the dead
    bootstrap::finish_mpi();
  }
  errors.rethrow();
}

Team make_team(Process* process, MPI_Comm communicator) {
  Backoff backoff; // whether cores are short is not known yet
  const auto idle = [process, &backoff] {
    if (process != nullptr) {
      FirstError{}.run([process] { process->engine().progress(process->engine().first_worker()); });
    }
    backoff.pause();
  };
  bootstrap::MpiBootstrap mpi{communicator, std::cref(idle)};
  return Access::wrap<Team>(Process::make_team(process, mpi));
}

Team make_world(Process* process, MPI_Comm communicator) {
  Team world = make_team(process, communicator);
  const std::scoped_lock lock{registry().mutex};
  ++registry().worlds;
  return world;
}

} // namespace

bool detail::has_profiled() noexcept { return registry().has_profiled; }

Runtime::Runtime(const Settings& settings)
    : process_{join(settings)}, exceptions_at_start_{std::uncaught_exceptions()} {}

Runtime::Runtime(int& argc, char**& argv, const Settings& settings) : Runtime{settings} {
  bool starts_mpi = false;
  try {
    starts_mpi = bootstrap::start_mpi(argc, argv);
    if (starts_mpi && process_) {
      const std::scoped_lock lock{registry().mutex};
      registry().owns_mpi = true;
    }
    world_ = make_world(process_.get(), MPI_COMM_WORLD);
  } catch (const Error&) {
    // All ranks have failed, so MPI can end in order.
    FirstError{}.run([&] { starts_mpi && !process_ ? bootstrap::finish_mpi() : shutdown(); });
    throw;
  }
}

Runtime::Runtime(MPI_Comm world, const Settings& settings) : Runtime{settings} {
  world_ = make_world(process_.get(), world);
}

Runtime Runtime::local(const Settings& settings) {
  Runtime runtime{settings};
  if (!runtime.process_) {
    throw Error{out_of_memory_error};
  }
  return runtime;
}

Runtime::Runtime(Runtime&& other) noexcept
    : process_{std::move(other.process_)}, world_{std::exchange(other.world_, std::nullopt)},
      exceptions_at_start_{other.exceptions_at_start_} {}

Runtime::~Runtime() {
  try {
    shutdown();
  } catch (const std::exception& error) {
    warn(error.what());
  }
}

void Runtime::shutdown() {
  if (const auto process = std::exchange(process_, nullptr)) {
    const std::optional<Team> world = std::exchange(world_, std::nullopt);
    leave(*process, world ? Access::state(*world).get() : nullptr,
          std::uncaught_exceptions() > exceptions_at_start_);
  }
}

detail::Process& Runtime::process() const {
  if (!process_) [[unlikely]] {
    fail(ErrorCode::invalid_argument, "this Runtime has shut down, or has been moved from");
  }
  return *process_;
}

Team Runtime::world() const {
  if (!world_) {
    fail(ErrorCode::invalid_argument, "this Runtime has no world: ",
         process_ ? "it is a local one, so make a team from a communicator" : "it has shut down");
  }
  return *world_;
}

Team Runtime::team(MPI_Comm communicator) const { return make_team(&process(), communicator); }

Context Runtime::context() const {
  return Access::wrap<Context>(
      std::make_shared<detail::ContextLease>(process().shared_from_this()));
}

bool Runtime::progress() const {
  transport::Engine& engine = process().engine();
  return engine.progress(engine.first_worker());
}

bool Runtime::has_progress_thread() const { return process().engine().has_progress_thread(); }

void Runtime::set_idle_hook(void (*hook)(void*), void* argument) const {
  process().engine().set_idle_hook({hook, argument});
}

const Settings& Runtime::settings() const { return process().engine().settings(); }
Stats Runtime::stats() const { return process().stats(); }
std::string Runtime::network() const { return process().network(); }
Offload Runtime::offload() const { return process().offload(); }

bool Context::progress() const {
  return state_->process->engine().progress_and_serve(state_->worker);
}

} // namespace farside
