#pragma once

#include "team/introductions.hpp"
#include "team/team_state.hpp"
#include "transport/progress/engine.hpp"

#include <farside/settings.hpp>
#include <farside/stats.hpp>

#include <mpi.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace farside::detail {

class WindowState;

/// The one runtime of a process. Runtime handles decide when it shuts down; teams, windows and
/// requests that outlive that keep only its shell.
class Process : public std::enable_shared_from_this<Process> {
public:
  /// The running one, or a new one. Each call is matched by `leave`, unless it returns null for
  /// lack of memory.
  static std::shared_ptr<Process> join(const Settings& settings);
  /// Waits for the ranks of `world`, if given. The last to leave also closes the windows that
  /// remain, and shuts down. While `unwinding` it waits for no rank's program.
  void leave(TeamState* world, bool unwinding);

  Process(const Settings& settings, std::optional<Error> bad_settings);

  [[nodiscard]] transport::Engine& engine() noexcept { return engine_; }
  void own_mpi() noexcept { owns_mpi_ = true; }
  /// For each handle that will give `leave` a world.
  void count_world() noexcept { ++worlds_; }
  /// Collective. `process` is null if there was no memory for one, which all ranks then hear.
  static std::shared_ptr<TeamState> make_team(Process* process, MPI_Comm communicator);

  void remember(const std::shared_ptr<WindowState>& window);
  /// With `keep`, it stays exposed until shutdown.
  void forget(WindowState& window, bool keep) noexcept;

  [[nodiscard]] bool has_deferred_locks() const noexcept {
    return deferred_locks_.load(std::memory_order_relaxed) != 0;
  }
  void note_deferred_lock(bool begins) noexcept { deferred_locks_ += begins ? 1 : -1; }

  void count_direct(std::size_t bytes) noexcept {
    direct_operations_.fetch_add(1, std::memory_order_relaxed);
    direct_bytes_.fetch_add(bytes, std::memory_order_relaxed);
  }
  [[nodiscard]] Stats stats();
  [[nodiscard]] std::string network();

private:
  void tick();
  void end_windows(bool unwinding);
  void stop() noexcept;
  void print_stats();

  std::mutex mutex_; ///< of the windows
  std::map<std::uint64_t, std::shared_ptr<WindowState>> windows_;
  decltype(windows_) kept_;
  std::uint64_t windows_made_ = 0;
  unsigned losses_seen_ = 0;

  std::atomic<int> world_rank_ = no_rank;
  std::atomic<bool> owns_mpi_ = false;
  std::atomic<int> worlds_ = 0;
  std::atomic<int> deferred_locks_ = 0;
  std::atomic<std::uint64_t> direct_operations_ = 0;
  std::atomic<std::uint64_t> direct_bytes_ = 0;

  transport::Engine engine_;
  sync::Introductions introductions_;
};

/// For a team that a Process has made.
inline Process& process_of(const TeamState& team) noexcept {
  return *static_cast<Process*>(team.keep_alive().get());
}

/// A context's hold on a worker.
class ContextLease {
public:
  explicit ContextLease(std::shared_ptr<Process> owner)
      : process{std::move(owner)}, worker{process->engine().lease_worker()} {}
  ContextLease(const ContextLease&) = delete;
  ContextLease& operator=(const ContextLease&) = delete;
  ~ContextLease() { process->engine().return_worker(worker); }

  const std::shared_ptr<Process> process;
  transport::Worker& worker;
};

} // namespace farside::detail
