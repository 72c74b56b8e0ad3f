#pragma once

#include <farside/export.h>

#include <cstdint>
#include <utility>

namespace farside {

namespace detail {
class WindowState;
}

enum class LockMode : std::uint8_t { exclusive, shared };

struct LockOptions {
  LockMode mode = LockMode::exclusive;
  /// Return at once, and send the request with the first operations, so that lock, put and
  /// unlock are one round trip. A flush or a second lock waits for the grant. A lock on a
  /// segment of the caller's node is never deferred.
  bool deferred = false;
};

struct LockAllOptions {
  /// Return holding every rank's lock, instead of taking each when it is first touched. Only this
  /// is safe beside ranks that hold several exclusive locks, or that guard other data with them.
  bool at_once = false;
};

/// Holds a window's lock on one rank, or on all, until it goes out of scope. It must not outlive
/// the window.
class FARSIDE_API Lock {
public:
  Lock(Lock&& other) noexcept
      : window_{std::exchange(other.window_, nullptr)}, rank_{other.rank_} {}
  Lock& operator=(Lock&&) = delete;
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  /// Unlocks. An error is kept for the window's next flush or free to throw.
  ~Lock() {
    if (window_ != nullptr) {
      unlock_quietly();
    }
  }

  /// Completes the operations to the locked ranks, from every context, and unlocks.
  void unlock();
  /// Stays locked until the window's own `unlock` or `unlock_all`.
  void detach() noexcept { window_ = nullptr; }

private:
  friend class RawWindow;
  Lock(detail::WindowState* window, int rank) noexcept : window_{window}, rank_{rank} {}
  void unlock_quietly() noexcept;

  detail::WindowState* window_;
  int rank_; // no_rank for all
};

} // namespace farside
