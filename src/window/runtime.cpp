#include "bootstrap/mpi.hpp"
#include "core/first_error.hpp"
#include "team/access.hpp"
#include "window/process.hpp"

#include <farside/runtime.hpp>

#include <exception>

namespace farside {

using detail::Access;

namespace {

Team make_world(detail::Process* process, MPI_Comm communicator) {
  Team world = Access::wrap<Team>(detail::Process::make_team(process, communicator));
  process->count_world();
  return world;
}

} // namespace

Runtime::Runtime(const Settings& settings)
    : process_{detail::Process::join(settings)}, exceptions_at_start_{std::uncaught_exceptions()} {}

Runtime::Runtime(int& argc, char**& argv, const Settings& settings) : Runtime{settings} {
  bool starts_mpi = false;
  try {
    starts_mpi = bootstrap::start_mpi(argc, argv);
    if (starts_mpi && process_) {
      process_->own_mpi();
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
    process->leave(world ? Access::state(*world).get() : nullptr,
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

Team Runtime::team(MPI_Comm communicator) const {
  return Access::wrap<Team>(detail::Process::make_team(&process(), communicator));
}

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

bool Context::progress() const {
  return state_->process->engine().progress_and_serve(state_->worker);
}

} // namespace farside
