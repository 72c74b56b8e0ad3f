// The clocks that a window's synchronisation carries. Each is left before the real call lets
// another rank go on, and taken after the real call has returned.

#include "check/window_check.hpp"

#include <utility>

namespace farside::check {

void WindowCheck::before_fence() {
  parts_.health.check_usable("fence");
  const auto meet = [this] {
    checker_.meet(*parts_.team, parts_.courier.group(), parts_.health, "fence");
  };
  // All have issued the epoch's operations before any is carried out, so those that conflict are in
  // flight together, which even a blind rank can tell.
  meet();
  complete(any_rank);
  meet();
}

// It needs no pairing: its barrier finds a rank that is in another call.
void WindowCheck::before_free() noexcept {
  checker_.note_call();
  complete(any_rank);
  checker_.notice();
}

void WindowCheck::after_lock(int rank, LockMode mode) noexcept {
  attempt([&] {
    if (mode == LockMode::shared) {
      return exchange(rank, 0, cell::exclusive);
    }
    exclusive_.insert(rank);
    exchange(rank, 0, cell::exclusive | cell::shared);
    exchange(0, 0, cell::lock_all);
  });
}

void WindowCheck::before_unlock(int rank) noexcept {
  if (!parts_.courier.roster().has(rank)) {
    return; // the call itself will say so
  }
  complete(rank);
  attempt([&] {
    if (exclusive_.erase(rank) == 0) {
      return exchange(rank, cell::shared, 0);
    }
    exchange(rank, cell::exclusive, 0);
    exchange(0, cell::any_exclusive, 0);
  });
}

void WindowCheck::after_lock_all(LockAllOptions options) noexcept {
  attempt([&] {
    lazy_lock_alls_ += lazy_lock_alls_ != 0 || !options.at_once ? 1 : 0;
    exchange(0, 0, cell::any_exclusive);
  });
}

void WindowCheck::before_unlock_all() noexcept {
  complete(any_rank);
  attempt([&] {
    lazy_lock_alls_ -= lazy_lock_alls_ != 0 ? 1 : 0;
    touched_.clear();
    exchange(0, cell::lock_all, 0);
  });
}

void WindowCheck::before_post(std::span<const int> origins) noexcept {
  attempt([&] {
    for (const int rank : origins) {
      if (parts_.courier.roster().has(rank)) {
        exchange(rank, cell::notices, 0);
      }
    }
  });
}

void WindowCheck::after_start(std::span<const int> targets) noexcept {
  attempt([&] { started_.assign(targets.begin(), targets.end()); });
  after_notice();
}

void WindowCheck::before_complete() noexcept {
  attempt([&] {
    const std::vector<int> targets = std::exchange(started_, {});
    for (const int rank : targets) {
      complete(rank);
    }
    before_post(targets);
  });
}

void WindowCheck::after_notice() noexcept {
  attempt([&] { exchange(parts_.courier.roster().rank, 0, cell::notices); });
}

void WindowCheck::before_sync() noexcept {
  checker_.listen();
  attempt([&] { checker_.poll(); });
}

void WindowCheck::before_look() {
  ++checker_.looks;
  before_sync();
}

} // namespace farside::check
