#pragma once

#include <chrono>

namespace farside::sync {

/// Finds out whether an origin starts each epoch as soon as it has completed the last.
///
/// It then waits for its targets' next posts in any case. A target posts only after it has applied
/// the epoch before, so the post can stand for the acknowledgement, which saves one message in
/// three. A wrong guess costs only time: the origin asks for the acknowledgement after all.
class Pipeline {
public:
  using Clock = std::chrono::steady_clock;

  /// How long a completion may wait for the next posts; 0 if none are expected.
  [[nodiscard]] Clock::duration patience() const noexcept { return patience_; }
  /// Whether a completion between nodes has been noted since the last start.
  [[nodiscard]] bool is_timing() const noexcept { return completion_ != Clock::duration{}; }

  void note_completion(Clock::time_point from, Clock::time_point to) noexcept {
    completion_ = to - from;
    completed_ = to;
  }

  void note_start(Clock::time_point from, Clock::time_point to) noexcept {
    // Work between the two could have overlapped the wait for the posts.
    const bool follows_at_once = from - completed_ < completion_ / 4;
    const Clock::duration epoch = completion_ + (to - completed_);
    pause_ -= pause_ > 0 ? 1 : 0;
    patience_ = follows_at_once && pause_ == 0 && epoch < longest_epoch ? 3 * epoch : zero;
    completion_ = zero;
  }

  void note_wrong_guess() noexcept { pause_ = epochs_after_wrong_guess; }

private:
  static constexpr Clock::duration zero{};
  /// In a longer one, a message more does not count.
  static constexpr std::chrono::microseconds longest_epoch{300};
  static constexpr int epochs_after_wrong_guess = 64;

  Clock::duration patience_{};
  Clock::duration completion_{};
  Clock::time_point completed_;
  int pause_ = 0;
};

} // namespace farside::sync
