#include "runtime/process.hpp"

#include "core/settings/environment.hpp"
#include "core/settings/services.hpp"
#include "team/handles.hpp"
#include "team/meeting/rendezvous.hpp"
#include "window/creation/creation.hpp"

#include <algorithm>
#include <iterator>

namespace farside::detail {

namespace {

/// Code belongs to the process. It is never destroyed, since a static Runtime may outlive it.
FunctionTable& function_table() {
  static FunctionTable& table = *persist([] { return new FunctionTable; });
  return table;
}

void count_direct(const WindowState& window, Traffic& total) noexcept {
  if (const Tallies* const tallies = window.parts.fast_paths.tallies()) {
    tallies->add_to(total);
  }
}

/// The checking mode's referees answer whatever the program is doing.
Settings in_effect(Settings settings) {
  settings.progress_thread = settings.progress_thread || settings.check;
  return settings;
}

/// "window 'bins' of double".
std::string describe_window(const WindowOptions& options, Elements elements) {
  std::string_view type = elements.signature; // "... [with T = double]"
  type = type.substr(std::min(type.find("T = "), type.size()));
  return text(options.name.empty() ? "a window with no name" : text("window '", options.name, "'"),
              type.empty() ? "" : text(" of ", type.substr(4, type.size() - 5)));
}

} // namespace

std::uint64_t register_function(std::string_view name, Runner runner, const void* context) noexcept
    try {
  return function_table().add(name, {runner, context});
} catch (const std::bad_alloc&) {
  return 2; // no function has an even number, so its calls fail
}

Process::Process(const Settings& settings, std::optional<Error> bad_settings,
                 transport::Platform& platform)
    : engine_{in_effect(settings), platform}, introductions_{engine_, std::move(bad_settings),
                                                             [this] { tick(); }} {
  if (!settings.profile.empty()) {
    monitor_.recorder = &profiler_.emplace(settings.profile).recorder();
  }
  if (settings.check) {
    monitor_.examiner = &checker_.emplace();
  }
  if (profiler_ || checker_) {
    engine_.first_worker().monitor = &monitor_;
  }
}

std::shared_ptr<TeamState> Process::make_team(Process* process, bootstrap::Bootstrap& bootstrap) {
  team::Rendezvous rendezvous{bootstrap};
  std::shared_ptr<TeamState> team;
  rendezvous.run([&] {
    if (process == nullptr) {
      throw std::bad_alloc{};
    }
    if (process->job_rank.exchange(bootstrap.place_in_job().rank) == no_rank &&
        bootstrap.place().rank == 0) {
      for (const std::string& warning : unknown_variable_warnings()) {
        warn(warning);
      }
    }
    team = process->introductions_.make_team(rendezvous, process->shared_from_this());
  });
  team::or_resign(team->engine(), [&] { team->connect(); });
  if (process->checker_) {
    // Not through Team::agree, which the checker would take part in.
    team::Agreement agreement{"making a team", team->roster().rank};
    agreement.attempt("starting the checking mode", [&] {
      process->checker_->join(bootstrap.place_in_job().rank, bootstrap.place_in_job().size);
    });
    team::or_resign(team->engine(), [&] { team->conclude(agreement, "making a team"); });
    process->checker_->notice();
  }
  if (process->profiler_) {
    process->profiler_->join(team, bootstrap);
  }
  return team;
}

std::shared_ptr<WindowState> Process::make_window(const std::shared_ptr<TeamState>& team,
                                                  Flavor flavor, std::span<std::byte> memory,
                                                  const WindowOptions& options, Elements elements) {
  const team::Stopwatch watch{monitor_.log(), profile::CallKind::window};
  Checking checking;
  if (checker_) {
    const team::Subject subject{text("a team of ", team->roster().size())};
    checking = {&*checker_, checker_
                                ->meet(*team, team->id(), subject, "the making of a window",
                                       describe_window(options, elements))
                                .is_disjoint};
  }
  return create(team, flavor, memory, options, elements, checking);
}

std::shared_ptr<WindowState> Process::create(const std::shared_ptr<TeamState>& team, Flavor flavor,
                                             std::span<std::byte> memory,
                                             const WindowOptions& options, Elements elements,
                                             const Checking& checking) {
  JobRanks job_ranks = profiler_ ? JobRanks{Access::wrap<Team>(team), job_rank} : JobRanks{};
  std::shared_ptr<WindowState> window;
  const auto build = [&](const std::shared_ptr<TeamState>& on, Segments segments) -> WindowParts& {
    window = std::make_shared<WindowState>(on, std::move(segments), options, deferrals_,
                                           function_table(), checking);
    window->parts.lifetime = window;
    window->job_ranks = std::move(job_ranks);
    window->parts.health.vocabulary.set(Dialect::native, elements.bytes);
    return window->parts;
  };
  team::or_resign(engine_, [&] {
    try {
      create_window(team, flavor, memory, options, std::cref(build));
    } catch (const Error& error) {
      // Other ranks may have theirs, and will want to know that this one is quiet.
      if (window && error.code() == ErrorCode::peer_failed) {
        window->close();
      }
      if (options.name.empty()) {
        throw;
      }
      throw blame(error.rank(), error.code(), "window '", options.name, "': ", error.what());
    }
    const std::scoped_lock lock{mutex_};
    persist([&] { windows_.emplace(window->parts.courier.group(), window); });
    ++windows_made_;
  });
  if (window->parts.dispatcher) {
    window->parts.dispatcher->start(window);
  }
  return window;
}

void Process::free(WindowState& window, const char* call) {
  if (!window.parts.health.is_closed()) {
    FirstError errors;
    errors.run([&] {
      const team::Stopwatch watch{window.parts.observers.log.get(), profile::CallKind::window};
      window.free(call);
    });
    close(window);
    errors.rethrow();
  }
}

void Process::abandon(WindowState& window) noexcept {
  if (!window.parts.health.is_closed()) {
    window.abandon();
    close(window);
  }
}

void Process::close(WindowState& window) noexcept {
  if (profiler_) {
    profiler_->add(window);
  }
  {
    const std::scoped_lock lock{mutex_}; // so that no tick is under way, or comes later
    count_direct(window, direct_);
    if (auto entry = windows_.extract(window.parts.courier.group()); window.is_reachable()) {
      kept_.insert(std::move(entry));
    }
  }
  window.close();
}

void Process::tick() {
  const std::scoped_lock lock{mutex_};
  const unsigned losses = engine_.losses();
  const bool after_loss = std::exchange(losses_seen_, losses) != losses;
  for (const auto& entry : windows_) {
    entry.second->tick(after_loss);
  }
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
      abandon(*window);
    }
    return;
  }
  if (!left.empty()) {
    warn(text("rank ", job_rank.load(), " shuts down with ", left.size(),
              left.size() == 1 ? " window" : " windows", " not freed, such as ",
              left.front()->parts.health.title()));
  }
  // A rank that waits for one of these locks would never come to the first barrier.
  for (const auto& window : left) {
    persist([&] { window->release_locks("shutdown"); });
  }
  FirstError errors;
  for (const auto& window : left) {
    errors.run([&] {
      try {
        free(*window, "shutdown");
      } catch (const Error& error) {
        if (error.code() != ErrorCode::revoked) {
          throw;
        }
      }
    });
  }
  errors.rethrow();
}

bool Process::profile_outlasts(const TeamState& world) {
  return profiler_ && profiler_->needs_more_than(world);
}

bool Process::finish_profile(const TeamState* world, bool alone) noexcept {
  if (!profiler_) {
    return false;
  }
  {
    const std::scoped_lock lock{mutex_};
    for (const auto& [id, window] : windows_) { // which the drop-in may keep beyond a Runtime
      profiler_->add(*window);
    }
  }
  profiler_->finish(world, alone);
  return true;
}

void Process::stop() noexcept {
  if (checker_) {
    checker_->stop();
  }
  engine_.drain();
  engine_.stop_threads();
  for (const auto& [id, window] : kept_) {
    window->parts.exposed.withdraw();
  }
  kept_.clear();
  if (engine_.settings().stats) {
    FirstError{}.run(
        [this] { (void)std::fputs(persist([this] { return statistics(); }).c_str(), stderr); });
  }
  engine_.stop();
}

std::string Process::statistics() {
  const std::string name = network();
  std::string lines =
      text("farside: rank=", job_rank.load(), " network=", name, " ", to_string(stats()), "\n");
  if (name == "none") {
    return lines;
  }
  // Scripts count the lines that have "farside: ", so this one starts otherwise.
  const Offload level = offload();
  lines += text("farside serving: rank=", job_rank.load(), " offload=", offload_name(level));
  for (const auto& [service, key] : services) {
    lines += text(" ", key, "=", server_of(service, level, engine_.settings()));
  }
  return lines + "\n";
}

Stats Process::stats() {
  Stats total = engine_.stats();
  const std::scoped_lock lock{mutex_};
  total.direct = direct_;
  for (const auto& [id, window] : windows_) {
    count_direct(*window, total.direct);
  }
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

Offload Process::offload() {
  const std::scoped_lock lock{engine_.first_worker().lock};
  const transport::Backend* backend = engine_.backend(transport::Via::network);
  return backend != nullptr ? backend->traits().offload : Offload::none;
}

} // namespace farside::detail
