#pragma once

#include "bootstrap/bootstrap.hpp"
#include "runtime/profiler.hpp"
#include "runtime/window_state.hpp"
#include "team/meeting/introductions.hpp"

#include <farside/settings.hpp>
#include <farside/stats.hpp>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

namespace farside::detail {

/// One rank: its engine and its windows. A program has one, which runtime.cpp keeps, and a test
/// may have many. Teams, windows and requests that outlive its `stop` keep only its shell.
class Process : public std::enable_shared_from_this<Process> {
public:
  /// The first team reports `bad_settings`, since throwing here would leave the others waiting.
  explicit Process(const Settings& settings, std::optional<Error> bad_settings = std::nullopt,
                   transport::Platform& platform = transport::this_machine());

  [[nodiscard]] transport::Engine& engine() noexcept { return engine_; }
  [[nodiscard]] Stats stats();
  [[nodiscard]] std::string network();
  [[nodiscard]] Offload offload();

  /// Collective. `process` is null if there was no memory for one, which all ranks then hear.
  static std::shared_ptr<TeamState> make_team(Process* process, bootstrap::Bootstrap& bootstrap);

  /// Collective. See `create_window`.
  std::shared_ptr<WindowState> make_window(const std::shared_ptr<TeamState>& team, Flavor flavor,
                                           std::span<std::byte> memory,
                                           const WindowOptions& options, Elements elements = {});
  /// Collective. The window is closed afterwards, whatever this throws.
  void free(WindowState& window, const char* call);
  /// Revokes and closes, waiting for no rank's program.
  void abandon(WindowState& window) noexcept;
  /// Frees those that are left, or abandons them while `unwinding`.
  void end_windows(bool unwinding);
  /// See `Profiler::finish`. False if there is no profile.
  bool finish_profile(const TeamState* world, bool alone) noexcept;
  /// Whether the profile has ranks outside that world, which do not shut down with it.
  [[nodiscard]] bool profile_outlasts(const TeamState& world);
  void stop() noexcept;

  /// In the whole job, for warnings and statistics. The first team tells.
  std::atomic<int> job_rank = no_rank;

private:
  [[nodiscard]] std::string statistics();
  std::shared_ptr<WindowState> create(const std::shared_ptr<TeamState>& team, Flavor flavor,
                                      std::span<std::byte> memory, const WindowOptions& options,
                                      Elements elements, const Checking& checking);
  void tick();
  void close(WindowState& window) noexcept;

  std::mutex mutex_; ///< of the next five
  std::map<std::uint64_t, std::shared_ptr<WindowState>> windows_;
  decltype(windows_) kept_; ///< closed, but other ranks may still reach their memory
  std::uint64_t windows_made_ = 0;
  Traffic direct_; ///< of the windows that are closed
  unsigned losses_seen_ = 0;

  sync::Deferrals deferrals_;
  std::optional<Profiler> profiler_;
  team::Monitor monitor_;
  transport::Engine engine_;
  team::Introductions introductions_;
  std::optional<check::Checker> checker_; ///< last, since its thread uses the engine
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
