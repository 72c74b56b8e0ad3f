#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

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
    patience_ = follows_at_once && pause_ == 0 && epoch < longest_epoch ? 2 * epoch : zero;
    completion_ = zero;
  }

  void note_guess(bool was_right) noexcept {
    if (was_right) {
      right_guesses_ = std::min(right_guesses_ + 1, enough_right_guesses);
      return;
    }
    const bool has_paid = std::exchange(right_guesses_, 0) == enough_right_guesses;
    pause_ = last_pause_ = has_paid ? 0 : std::min(2 * last_pause_ + 4, longest_pause);
  }

private:
  static constexpr Clock::duration zero{};
  /// In a longer one, a message more does not count.
  static constexpr std::chrono::microseconds longest_epoch{300};
  /// To make up for a wrong one. After fewer, the guessing pauses for more and more epochs.
  static constexpr int enough_right_guesses = 12;
  static constexpr int longest_pause = 256;

  Clock::duration patience_{};
  Clock::duration completion_{};
  Clock::time_point completed_;
  int right_guesses_ = 0;
  int pause_ = 0;
  int last_pause_ = 0;
};

} // namespace farside::sync
