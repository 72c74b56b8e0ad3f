#pragma once

#include <farside/context.hpp>
#include <farside/export.h>
#include <farside/settings.hpp>
#include <farside/stats.hpp>
#include <farside/team.hpp>
#include <farside/version.h>

#include <mpi.h>

#include <memory>
#include <optional>
#include <string>

namespace farside {

namespace detail {
class Process;

/// Names the layouts of the C++ headers' structs. A release that changes one renames this, so a
/// program that needs rebuilding fails to load instead of misreading them.
extern FARSIDE_API const int layouts_1_1;
[[gnu::used]] inline const int* const needed_layouts = &layouts_1_1;
} // namespace detail

/// A reference to this process's one runtime. The first starts it, with its settings; the last
/// shuts it down, after which it can start again.
///
/// Shutdown waits for the ranks of `world()` and of any window that is not yet freed. A Runtime
/// that an exception destroys waits for nobody: it revokes those windows and leaves MPI running.
class FARSIDE_API Runtime {
public:
  /// Collective over MPI_COMM_WORLD. Starts MPI unless the program has, and then also ends it.
  Runtime(int& argc, char**& argv, const Settings& settings = {});
  /// Collective over `world`.
  explicit Runtime(MPI_Comm world, const Settings& settings = {});
  /// Local, and without a `world()`. Make teams with `team()`, which also reports bad settings.
  /// It does not keep MPI running.
  [[nodiscard]] static Runtime local(const Settings& settings = {});

  Runtime(Runtime&& other) noexcept;
  Runtime& operator=(Runtime&&) = delete;
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  /// What the destructor does, but throws instead of warning, for example of a dead rank.
  void shutdown();

  [[nodiscard]] Team world() const;
  /// Collective over `communicator`, and as thread-safe as MPI is. The team outlives it.
  [[nodiscard]] Team team(MPI_Comm communicator) const;
  [[nodiscard]] Context context() const;

  /// Sends the default context's batches, serves other ranks and runs callbacks that are due.
  /// Never blocks. True if anything happened.
  bool progress() const;
  [[nodiscard]] bool has_progress_thread() const;

  /// Has slow waits call `hook(argument)`, holding no lock, from the thread that waits and never
  /// from farside's own threads. Null removes it.
  void set_idle_hook(void (*hook)(void*), void* argument) const;

  [[nodiscard]] const Settings& settings() const;
  [[nodiscard]] Stats stats() const;
  /// "ofi:net (...)", "ucx (...)", or "none" while no team has needed a network.
  [[nodiscard]] std::string network() const;
  /// What that network's cards serve without the target's CPU. Never `automatic`, and `none`
  /// while there is no network.
  [[nodiscard]] Offload offload() const;

private:
  explicit Runtime(const Settings& settings);
  [[nodiscard]] detail::Process& process() const;

  std::shared_ptr<detail::Process> process_;
  std::optional<Team> world_;
  int exceptions_at_start_;
};

} // namespace farside
