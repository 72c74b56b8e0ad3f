#pragma once

#include "window/port.hpp"
#include "window/segments.hpp"

#include <farside/detail/direct.hpp>

#include <atomic>
#include <mutex>
#include <vector>

namespace farside::detail {

/// A window's ports, and what their fast paths may do without asking the library. Thread-safe.
///
/// There are two tables of direct segments. One is open. The other is in force under a lock-all,
/// and opens a segment only once its lock is taken; so a lock-all swaps a pointer, and no more.
class Gates {
public:
  /// With `counting` no segment ever opens, so that the library sees every operation.
  Gates(WindowState& window, const Segments& segments, transport::Worker& first, bool counting);

  [[nodiscard]] Port& default_port() noexcept { return default_; }
  Port& port(transport::Worker& worker);
  /// All but the default one.
  [[nodiscard]] std::vector<Port*> other_ports();

  /// Changes whenever a port must stop skipping the checks of `Port::issue`.
  [[nodiscard]] std::uint64_t epoch() const noexcept {
    return epoch_.load(std::memory_order_acquire);
  }
  void advance_epoch() noexcept { ++epoch_; }

  /// For NIC atomics: no atomic takes the inlined path.
  void bar_atomics() noexcept;

  /// For lock-all.
  void guard(bool on);
  void admit(int rank);
  void dismiss(int rank);
  [[nodiscard]] bool is_open(int rank) const noexcept;

  /// For good: a rank that is lost, or all of a window that is revoked or freed.
  void shut(int rank);
  void shut_all();
  /// For good: every flush comes to the library.
  void make_wary();

private:
  void set_up(Port& port) const noexcept;
  void make_wary_locked() noexcept;
  [[nodiscard]] std::size_t index_of(int rank) const noexcept {
    return static_cast<std::size_t>(rank - first_);
  }

  int first_;
  std::vector<DirectSegment> open_;
  std::vector<DirectSegment> guarded_;
  std::atomic<std::uint64_t> epoch_ = 1;
  std::atomic<bool> has_others_ = false;

  std::mutex mutex_; ///< no other lock is taken under it
  bool guarding_ = false;
  bool wary_ = false;
  Port default_;
  std::vector<std::unique_ptr<Port>> others_;
};

} // namespace farside::detail
