#pragma once

#include "bootstrap/bootstrap.hpp"
#include "core/os/descriptor.hpp"
#include "profile/recorder.hpp"
#include "runtime/window_state.hpp"

namespace farside::detail {

/// One rank's part in the job's profile: it gathers what its windows have counted, and at the end
/// merges that with the other ranks' along a tree, whose root writes the file.
class Profiler {
public:
  explicit Profiler(std::string path) : path_{std::move(path)} {}

  [[nodiscard]] profile::Recorder& recorder() noexcept { return recorder_; }

  /// Collective, for each team that is made from a communicator. The first starts the clock. Throws
  /// on every rank if the file could not be written.
  void join(const std::shared_ptr<TeamState>& team, const bootstrap::Bootstrap& bootstrap);
  /// Once for each, as it closes or just before `finish`.
  void add(WindowState& window) noexcept;
  /// Whether `finish` would wait for ranks outside that team.
  [[nodiscard]] bool needs_more_than(const TeamState& team);
  /// Collective over a team of the whole job if there has been one, or else over `world`, which may
  /// be null. A rank that has neither, or is `alone` after an error, writes a file of its own. It
  /// warns of what goes wrong, and does nothing the second time.
  void finish(const TeamState* world, bool alone) noexcept;

private:
  void open();
  void write(const profile::Profile& whole, bool summarizes);

  std::string path_;
  profile::Recorder recorder_;
  std::mutex mutex_; ///< of the rest
  std::optional<bootstrap::Place> place_;
  std::shared_ptr<TeamState> job_;
  Descriptor file_; ///< at the root of `job_`
  bool is_finished_ = false;
};

} // namespace farside::detail
