#pragma once

#include "core/os/descriptor.hpp"

#include <atomic>
#include <chrono>
#include <optional>
#include <thread>

namespace farside::transport {

class Engine;

/// Serves other ranks while the program does not. It sleeps on the back ends' wait objects. While
/// the program polls it only naps, since every message would otherwise wake it for nothing.
class ProgressThread {
public:
  explicit ProgressThread(Engine& engine);
  ProgressThread(const ProgressThread&) = delete;
  ProgressThread& operator=(const ProgressThread&) = delete;
  ~ProgressThread();

  /// These come under the first worker's lock. The program has polled, which may have used up
  /// what the thread sleeps on. Reading the clock at every poll would be dear, unless they
  /// `are_rare`.
  void note_poll(bool are_rare) noexcept {
    if (are_rare || ++polls_ % polls_per_reading == 0 || !polled_.load(std::memory_order_relaxed)) {
      last_poll_.store(std::chrono::steady_clock::now(), std::memory_order_relaxed);
      polled_.store(true, std::memory_order_relaxed);
    }
    note_work();
  }
  /// The program has left something that only polling moves on.
  void note_work() noexcept {
    if (asleep_) [[unlikely]] {
      asleep_ = false;
      wake();
    }
  }
  /// Whether it would wake for a message.
  [[nodiscard]] bool is_asleep() const noexcept { return asleep_; }
  /// Needs no lock.
  void wake() noexcept;

private:
  using TimePoint = std::chrono::steady_clock::time_point;
  static constexpr unsigned polls_per_reading = 32;

  void run() noexcept;
  void stand_aside();
  void serve();
  void sleep();
  std::chrono::nanoseconds next_nap(std::chrono::nanoseconds longest) noexcept;
  /// Moves on what the program has left in further contexts, if it is time for that.
  void help_contexts();
  /// When it next is. The end of time if they need nothing.
  [[nodiscard]] TimePoint next_help() const noexcept;

  Engine& engine_;
  Descriptor bell_;
  std::atomic<bool> polled_ = false;
  unsigned polls_ = 0;
  std::atomic<std::chrono::steady_clock::time_point> last_poll_{};
  std::chrono::microseconds patience_{};
  std::optional<TimePoint> last_help_; ///< while they need it
  std::atomic<bool> stopping_ = false;
  bool asleep_ = false;
  std::chrono::nanoseconds last_nap_{};
  std::chrono::nanoseconds cpu_at_last_nap_{};
  std::thread thread_;
};

/// Whether the caller is a progress thread, which must never call MPI.
bool on_progress_thread() noexcept;

} // namespace farside::transport
