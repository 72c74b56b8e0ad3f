#pragma once

#include "window/access/transfer.hpp"

#include <atomic>

namespace farside::detail {

/// All that the data path knows of locks: one that is taken on first touch, or was deferred, must
/// be held before an operation goes on. These are called with no lock held.
class Hook {
public:
  /// Waits for the lock that `transfer` needs. Or, if it `may_keep` the transfer, takes it over
  /// to send it with the lock's request, and returns true.
  virtual bool before_access(const Transfer& transfer, bool may_keep) = 0;
  /// Issues what it has kept for `rank`, which may be `any_rank`, as far as `completion` needs.
  virtual void before_completion(int rank, Completion completion) = 0;

protected:
  Hook() = default;
  ~Hook() = default;
};

/// Where a window's ports look for the hook.
class HookSlot {
public:
  /// Null while the hook has nothing to do.
  [[nodiscard]] Hook* active() const noexcept { return reasons_.load() != 0 ? hook_ : nullptr; }

  /// Once, before the window is used.
  void install(Hook& hook) noexcept { hook_ = &hook; }
  void engage() noexcept { ++reasons_; }
  void disengage() noexcept { --reasons_; }

private:
  Hook* hook_ = nullptr;
  std::atomic<int> reasons_ = 0;
};

} // namespace farside::detail
