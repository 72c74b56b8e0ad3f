#pragma once

#include "team/courier.hpp"
#include "window/exposed_memory.hpp"
#include "window/health.hpp"

#include <farside/operation.hpp>

#include <atomic>
#include <optional>
#include <span>

namespace farside::sync {

/// The target's side of signals: its own slots, and the waits for them. Thread-safe.
class Signals {
public:
  using Conditions = std::span<const SignalCondition>;
  struct Match {
    std::size_t index;
    std::uint64_t value;
  };

  Signals(const detail::ExposedMemory& exposed, const team::Courier& courier,
          const detail::Health& health) noexcept
      : slots_{exposed.signals}, exposed_{exposed}, courier_{courier}, health_{health} {}

  [[nodiscard]] std::uint64_t value(std::size_t slot) const;
  /// The first condition that holds, after one round of progress if need be.
  [[nodiscard]] std::optional<Match> test(Conditions conditions) const;
  [[nodiscard]] Match wait(Conditions conditions) const;
  /// With a rank `ahead`, `call` waits behind that one in the queue of a lock.
  void wait_until(const std::function<bool()>& is_done, int from, const char* call,
                  int ahead) const;

private:
  void check(Conditions conditions, const char* call) const;
  [[nodiscard]] std::optional<Match> find_match(Conditions conditions) const;
  /// Until `is_done()`. `find_lost()` names a rank that it depends on and that is lost, and
  /// `explain()` says what it waits for.
  template <class IsDone, class FindLost, class Explain>
  void await(const char* call, IsDone is_done, FindLost find_lost, Explain explain) const;

  std::span<const std::atomic<std::uint64_t>> slots_;
  const detail::ExposedMemory& exposed_;
  const team::Courier& courier_;
  const detail::Health& health_;
};

} // namespace farside::sync
