#pragma once

#include "profile/profile.hpp"

namespace farside::profile {

/// One rank's calls in a bounded number of spans. When they no longer fit, neighbours become one,
/// so it loses detail but no time.
class Timeline {
public:
  /// With a `capacity` of 0 it keeps nothing. Else it must exceed twice the number of threads.
  explicit Timeline(std::size_t capacity = 0) : capacity_{capacity} {}

  /// It starts after its thread's last has ended.
  void add(const Span& span);
  [[nodiscard]] std::vector<Span> spans() const;

private:
  void append(std::vector<Span>& track, const Span& span);

  std::size_t capacity_;
  std::size_t size_ = 0;
  Nanoseconds grain_ = 0;                     ///< spans become one if that is no longer than this
  std::map<Count, std::vector<Span>> tracks_; ///< by thread
};

} // namespace farside::profile
