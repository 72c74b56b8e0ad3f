#pragma once

#include <farside/raw_window.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

namespace farside::mpi {

/// Which context carries a window's operations to each target. Thread-safe.
///
/// MPI orders a process's accumulates to a target, and its flushes cover every thread. Both hold
/// only within a context, so a target has just one at a time: that of the thread which first
/// addresses it in an epoch.
class Views {
public:
  /// `window` need not be made yet. Until `spread`, it carries everything itself.
  explicit Views(const RawWindow& window) noexcept : window_{window} {}

  /// Before any operation. `contexts` counts the default one.
  void spread(int ranks, std::size_t contexts);
  [[nodiscard]] bool is_spread() const noexcept { return !choices_.empty(); }

  /// For an operation to `rank`, which is one of the window's.
  const RawView& of(int rank) {
    if (!is_spread()) {
      return window_;
    }
    const Choice choice = choices_[index(rank)].load(std::memory_order_acquire);
    return view(choice != none ? choice : choose(rank));
  }

  void flush(int rank, Completion completion) const;
  void flush_all(Completion completion) const;

  /// At the end of an epoch, whose operations are complete before any other starts.
  void release(int rank) noexcept {
    if (is_spread()) {
      choices_[index(rank)].store(none, std::memory_order_relaxed);
    }
  }
  void release_all() noexcept {
    if (has_choices_.load(std::memory_order_relaxed)) {
      forget_choices();
    }
  }

  /// Once the window is freed: it carries everything itself again, and so refuses it.
  void close() noexcept;

private:
  /// One more than a context's number, of which 0 is the default context's.
  using Choice = std::uint8_t;
  static constexpr Choice none = 0;
  static constexpr std::size_t most_contexts = 64;

  static std::size_t index(int rank) noexcept { return static_cast<std::size_t>(rank); }
  [[nodiscard]] const RawView& view(Choice choice) const noexcept {
    // NOLINTNEXTLINE(*-unchecked-optional-access): it is made before it is chosen
    return choice <= 1 ? window_ : *further_[choice - 2U];
  }
  Choice choose(int rank);
  void forget_choices() noexcept;

  const RawWindow& window_;
  std::vector<std::atomic<Choice>> choices_; ///< by rank
  std::atomic<bool> has_choices_ = false;
  std::mutex mutex_; ///< of additions to the next two
  std::vector<std::optional<RawView>> further_;
  std::atomic<std::uint64_t> made_ = 0; ///< a bit for each of those
};

} // namespace farside::mpi
