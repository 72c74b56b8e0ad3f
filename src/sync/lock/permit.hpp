#pragma once

// How a lock-all holds every lock at once without touching any of them.
//
// A node's locks can be taken exclusively only while the node has a permit. It keeps the permit
// until a lock-all withdraws it, so a run of exclusive locks asks once, and a run of lock-alls has
// nothing to withdraw. The arbiter gives no permit while a lock-all is held.
//
// A writer takes its lock and then reads the permit; a lock-all withdraws the permit and then
// reads the node's locks. So at least one of them sees the other.

#include <atomic>
#include <cstdint>

namespace farside::sync {

/// Counts a window's lock-alls. A grant and a withdrawal may reach a node in either order, and the
/// later generation wins.
using Generation = std::uint64_t;

/// A node's word: twice a generation, plus one while the permit holds. It only grows.
class Permit {
public:
  /// Later than any lock-all's.
  static constexpr Generation for_good = Generation{1} << 60;

  explicit Permit(std::atomic<std::uint64_t>& word) noexcept : word_{&word} {}

  [[nodiscard]] bool holds() const noexcept { return word_->load() % 2 != 0; }
  [[nodiscard]] Generation generation() const noexcept { return word_->load() / 2; }

  /// No lock-all up to `generation` is held any more.
  void grant(Generation generation) const noexcept { raise(2 * generation + 1); }
  /// For the lock-all of `generation`.
  void withdraw(Generation generation) const noexcept { raise(2 * generation); }

private:
  void raise(std::uint64_t value) const noexcept {
    for (std::uint64_t seen = word_->load();
         seen < value && !word_->compare_exchange_weak(seen, value);) {
    }
  }

  std::atomic<std::uint64_t>* word_;
};

} // namespace farside::sync
