#include "window/process.hpp"

#include "bootstrap/mpi.hpp"
#include "core/settings/environment.hpp"
#include "team/rendezvous.hpp"
#include "window/window_state.hpp"

#include <algorithm>
#include <iterator>

namespace farside::detail {
namespace {

struct Registry {
  std::mutex mutex;
  std::shared_ptr<Process> running;
  int handles = 0;
};

Registry& registry() {
  static auto* const instance = persist([] { return new Registry; }); // a Runtime may be static
  return *instance;
}

} // namespace

std::shared_ptr<Process> Process::join(const Settings& settings) try {
  Registry& shared = registry();
  const std::scoped_lock lock{shared.mutex};
  if (!shared.running) {
    // Throwing here would leave the other ranks waiting, so the first team reports it.
    persist([&] {
      Settings effective;
      std::optional<Error> problem;
      try {
        effective = with_environment(settings);
      } catch (const Error& error) {
        problem = error;
      }
      shared.running = std::make_shared<Process>(effective, std::move(problem));
    });
  }
  ++shared.handles;
  return shared.running;
} catch (const std::bad_alloc&) {
  return nullptr;
}

Process::Process(const Settings& settings, std::optional<Error> bad_settings)
    : engine_{settings}, introductions_{engine_, std::move(bad_settings), [this] { tick(); }} {}

std::shared_ptr<TeamState> Process::make_team(Process* process, MPI_Comm communicator) {
  Backoff backoff; // whether cores are short is not known yet
  const auto idle = [process, &backoff] {
    if (process != nullptr) {
      FirstError{}.run([process] { process->engine_.progress(process->engine_.first_worker()); });
    }
    backoff.pause();
  };
  bootstrap::MpiBootstrap mpi{communicator, std::cref(idle)};
  sync::Rendezvous rendezvous{mpi};
  std::shared_ptr<TeamState> team;
  rendezvous.run([&] {
    if (process == nullptr) {
      throw std::bad_alloc{};
    }
    if (process->world_rank_.exchange(mpi.place_in_job().rank) == no_rank &&
        mpi.place().rank == 0) {
      for (const std::string& warning : unknown_variable_warnings()) {
        warn(warning);
      }
    }
    team = process->introductions_.make_team(
        mpi, [&rendezvous](ByteSpan mine) { return rendezvous.allgather(mine); },
        process->shared_from_this());
  });
  sync::or_resign(team->engine(), [&] { team->connect(); });
  return team;
}

void Process::remember(const std::shared_ptr<WindowState>& window) {
  const std::scoped_lock lock{mutex_};
  persist([&] { windows_.emplace(window->id(), window); });
  ++windows_made_;
}

void Process::forget(WindowState& window, bool keep) noexcept {
  const std::scoped_lock lock{mutex_};
  if (auto entry = windows_.extract(window.id()); entry && keep) {
    kept_.insert(std::move(entry));
  }
}

void Process::tick() {
  const std::scoped_lock lock{mutex_};
  const unsigned losses = engine_.losses();
  const bool after_loss = std::exchange(losses_seen_, losses) != losses;
  for (const auto& entry : windows_) {
    entry.second->tick(after_loss);
  }
}

void Process::leave(TeamState* world, bool unwinding) {
  Registry& shared = registry();
  std::unique_lock lock{shared.mutex};
  const bool is_last = --shared.handles == 0;
  if (is_last) {
    shared.running.reset();
  }
  lock.unlock();

  FirstError errors;
  if (is_last) {
    errors.run([&] { sync::or_resign(engine_, [&] { end_windows(unwinding); }); });
  }
  if (world != nullptr && !unwinding) {
    errors.run([&] { world->barrier("shutdown"); });
  }
  if (is_last) {
    stop();
  }
  // A local handle does not keep MPI running: the drop-in's lasts until MPI ends.
  const bool is_last_world = world != nullptr && --worlds_ == 0;
  if ((is_last || is_last_world) && owns_mpi_.exchange(false) && !unwinding &&
      !errors.any()) { // MPI_Finalize would wait for the dead
    bootstrap::finish_mpi();
  }
  errors.rethrow();
}

void Process::end_windows(bool unwinding) {
  // By falling id: an order that all ranks share, and within a team that of destructors.
  std::vector<std::shared_ptr<WindowState>> left;
  {
    const std::scoped_lock lock{mutex_};
    persist([&] { left.reserve(windows_.size()); });
    std::transform(windows_.rbegin(), windows_.rend(), std::back_inserter(left),
                   [](const auto& entry) { return entry.second; });
  }
  if (unwinding) {
    for (const auto& window : left) {
      window->abandon();
    }
    return;
  }
  if (!left.empty()) {
    warn(text("rank ", world_rank_.load(), " shuts down with ", left.size(),
              left.size() == 1 ? " window" : " windows", " not freed, such as ",
              persist([&] { return left.front()->title(); })));
  }
  // A rank that waits for one of these locks would never come to the first barrier.
  for (const auto& window : left) {
    persist([&] { window->release_locks("shutdown"); });
  }
  FirstError errors;
  for (const auto& window : left) {
    errors.run([&] {
      try {
        window->free("shutdown");
      } catch (const Error& error) {
        if (error.code() != ErrorCode::revoked) {
          throw;
        }
      }
    });
  }
  errors.rethrow();
}

void Process::stop() noexcept {
  engine_.drain();
  engine_.stop_threads();
  for (const auto& [id, window] : kept_) {
    window->service().withdraw();
  }
  kept_.clear();
  if (engine_.settings().stats) {
    FirstError{}.run([this] { persist([this] { print_stats(); }); });
  }
  engine_.stop();
}

void Process::print_stats() {
  if (world_rank_ == no_rank) {
    FirstError{}.run([&] { world_rank_ = bootstrap::place_in(MPI_COMM_WORLD).rank; });
  }
  const std::string line = text("farside: rank=", world_rank_.load(), " network=", network(), " ",
                                to_string(stats()), "\n");
  (void)std::fputs(line.c_str(), stderr);
}

Stats Process::stats() {
  Stats total = engine_.stats();
  total.direct = {direct_operations_, direct_bytes_};
  const std::scoped_lock lock{mutex_};
  total.windows = windows_made_;
  return total;
}

std::string Process::network() {
  const std::scoped_lock lock{engine_.first_worker().lock};
  const transport::Backend* backend = engine_.backend(transport::Via::network);
  if (backend == nullptr) {
    return "none";
  }
  const transport::Traits& traits = backend->traits();
  return traits.details.empty() ? traits.name : text(traits.name, " (", traits.details, ")");
}

} // namespace farside::detail
