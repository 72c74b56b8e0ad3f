#pragma once

#include "check/window_check.hpp"
#include "runtime/job_ranks.hpp"
#include "sync/epochs.hpp"
#include "sync/lock/locks.hpp"
#include "sync/signals.hpp"
#include "window/window_parts.hpp"

#include <exception>

namespace farside::detail {

/// For a window's making. The checker is null but in the checking mode.
struct Checking {
  check::Checker* checker = nullptr;
  bool is_disjoint = false;
};

/// What stands behind a RawWindow: its parts, its means of synchronisation, and the order in which
/// they end. Nothing that it holds knows of it.
class WindowState {
public:
  WindowState(std::shared_ptr<TeamState> team, Segments segments, const WindowOptions& options,
              sync::Deferrals& deferrals, const FunctionTable& functions, const Checking& checking);
  WindowState(const WindowState&) = delete;
  WindowState& operator=(const WindowState&) = delete;
  ~WindowState() { parts.exposed.withdraw(); } // before the lock server goes

  /// Whether an exception is in flight that was not when the window was made.
  [[nodiscard]] bool is_unwinding() const noexcept {
    return std::uncaught_exceptions() > exceptions_at_start_;
  }
  /// Itself, unless it is revoked or freed.
  WindowState& usable(const char* call = __builtin_FUNCTION()) {
    parts.health.check_usable(call);
    return *this;
  }
  /// Null unless the caller's operations are checked.
  [[nodiscard]] check::WindowCheck* checking() const noexcept {
    return check && Inspector::sees_this_thread() ? check.get() : nullptr;
  }
  /// From the watchdog's thread. `after_loss` if a peer has been lost since the last time.
  void tick(bool after_loss);

  // The end is `free` or `abandon`, and then, once no tick can come, `close`.

  /// With a warning, if any is held.
  void release_locks(const char* call);
  /// Collective. Whatever it throws, the window must be closed next.
  void free(const char* call);
  /// Revokes, and waits for no rank's program.
  void abandon() noexcept;
  /// Whether another rank may still be at work on the memory, which then stays until shutdown.
  [[nodiscard]] bool is_reachable() const noexcept { return reachable_; }
  void close() noexcept;
  /// Gives the memory back, unless it is reachable.
  void unmap() noexcept;

  WindowParts parts;
  /// Whether it is profiled or checked, for which the ranks' numbers in the job are known.
  const bool is_observed = team::monitor_of(*parts.team) != nullptr;
  JobRanks job_ranks;
  sync::Locks locks;
  team::Barrier barrier;
  sync::Epochs epochs;
  sync::Signals signals;
  std::unique_ptr<check::WindowCheck> check; ///< null but in the checking mode

private:
  /// How long an ending that has gone wrong waits for the other ranks.
  [[nodiscard]] std::chrono::milliseconds patience() const noexcept;

  int exceptions_at_start_ = std::uncaught_exceptions();
  bool reachable_ = true;
  bool freed_by_all_ = false;
  bool noticed_revocation_ = false; ///< by the watchdog's thread
};

} // namespace farside::detail
