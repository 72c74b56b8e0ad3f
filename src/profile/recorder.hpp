#pragma once

#include "profile/timeline.hpp"

#include <chrono>
#include <mutex>
#include <optional>

namespace farside::profile {

using Clock = std::chrono::steady_clock;

class Recorder;

/// The calls on one window, or on all teams. Its state is under its recorder's lock.
class Log {
public:
  explicit Log(Recorder& recorder) : recorder_{recorder} {}

  struct Call {
    CallKind kind;
    Clock::time_point start;
    Clock::time_point end;
    Cost cost;                                 ///< less its times
    std::optional<Count> owner = std::nullopt; ///< of a lock
    Count thread = 0;
  };
  /// For lack of memory it may keep only a part.
  void record(const Call& call) noexcept;

private:
  friend class Recorder;

  Recorder& recorder_;
  /// Spans share it, since a window may get its name late.
  std::shared_ptr<std::string> title_ = std::make_shared<std::string>(others_title);
  Costs costs_;
  std::map<Count, Cost> locks_;
};

/// One rank's profile in the making. Thread-safe.
class Recorder {
public:
  /// The most threads that have a timeline of their own.
  static constexpr Count most_threads = 512;

  Recorder() = default;
  /// Starts the rank's time, before any call is recorded.
  void begin(Count rank, Count ranks, Clock::time_point now = Clock::now());

  [[nodiscard]] Log& teams() noexcept { return teams_; }
  /// Takes over what a window has cost, and its operations, whose targets are ranks of the job.
  void add_window(Log& log, std::string_view title, WindowRow row,
                  const std::map<Count, Volume>& flows);
  /// Once, after all windows have been added.
  [[nodiscard]] Profile finish(Clock::time_point now = Clock::now());

private:
  friend class Log;

  std::mutex mutex_;
  Count rank_ = 0;
  Clock::time_point began_;
  Nanoseconds began_since_1970_ = 0;
  Profile profile_;
  Timeline timeline_;
  Log teams_{*this};
};

} // namespace farside::profile
