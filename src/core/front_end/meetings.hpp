#pragma once

#include <atomic>
#include <cstdint>

namespace farside {

/// For the checking mode: how a process has synchronised in ways that carry no clock. The library
/// shares one with the module that `farside-run --check` puts in front of MPI. Thread-safe.
class Meetings {
public:
  /// The name under which that module exports its own.
  static constexpr const char* symbol = "farside_meetings_1";

  /// The process may have heard from any other, of anything that has happened so far.
  void notice() noexcept { ++notices_; }
  /// Around a call that no rank of the job leaves before all have entered it. That says all that
  /// earlier notices could.
  [[nodiscard]] std::uint64_t enter() const noexcept { return notices_; }
  void leave(std::uint64_t entered) noexcept {
    ++phase_;
    covered_ = entered;
  }

  /// The number of such calls so far.
  [[nodiscard]] std::uint64_t phase() const noexcept { return phase_; }
  /// Whether there has been a notice since the last.
  [[nodiscard]] bool has_notice() const noexcept { return notices_ != covered_; }

private:
  std::atomic<std::uint64_t> phase_ = 0;
  std::atomic<std::uint64_t> notices_ = 0;
  std::atomic<std::uint64_t> covered_ = 0;
};

} // namespace farside
