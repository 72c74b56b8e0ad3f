#pragma once

#include "profile/recorder.hpp"
#include "transport/progress/wait.hpp"

#include <farside/operation.hpp>

namespace farside::team {

/// Times one of the program's calls for the profile. The calls within it count as its time.
class Stopwatch {
public:
  /// Reading the clock would take longer than most calls that need not wait.
  enum class From : std::uint8_t { now, first_wait };

  /// With a null `log` it does nothing.
  Stopwatch(profile::Log* log, profile::CallKind kind, From from = From::now) noexcept;
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch();

  /// The call waits for that rank's lock, and does not take a round trip if it `is_near`.
  void note_lock(std::optional<profile::Count> owner, bool is_near) noexcept {
    owner_ = owner;
    is_near_ = is_near;
  }
  /// The call tests a request. Tests that follow one another closely are one wait.
  void note_test() noexcept { is_test_ = true; }
  /// This thread has sent operations, which its next wait is put down to.
  static void note_sent(Action action, std::size_t each, std::size_t count) noexcept;

private:
  transport::WaitWitness witness_;
  profile::Log* log_;
  profile::CallKind kind_;
  std::optional<profile::Clock::time_point> start_;
  std::optional<profile::Count> owner_;
  bool is_near_ = false;
  bool is_test_ = false;
};

} // namespace farside::team
