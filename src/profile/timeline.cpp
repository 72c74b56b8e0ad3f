#include "profile/timeline.hpp"

#include <utility>

namespace farside::profile {

void Timeline::append(std::vector<Span>& track, const Span& span) {
  if (!track.empty()) {
    Span& last = track.back();
    const Nanoseconds length = span.start + span.length - last.start;
    const bool is_alike = span.kind == last.kind && span.title == last.title;
    const bool goes_on = is_alike && span.calls == 0 && span.start == last.start + last.length;
    if (goes_on || length <= grain_) {
      if (span.time > last.time) {
        last.kind = span.kind;
        last.title = span.title;
      }
      last.is_mixed = last.is_mixed || span.is_mixed || !is_alike;
      last.length = length;
      last.time += span.time;
      last.calls += span.calls;
      return;
    }
  }
  track.push_back(span);
  ++size_;
}

void Timeline::add(const Span& span) {
  if (capacity_ == 0) {
    return;
  }
  append(tracks_[span.thread], span);
  if (size_ <= capacity_) {
    return;
  }
  // To well below the limit, so that the work is spread over many calls.
  while (size_ > capacity_ / 4 * 3) {
    grain_ = std::max<Nanoseconds>(grain_ + grain_ / 2, 1000);
    size_ = 0;
    for (auto& [thread, track] : tracks_) {
      for (const Span& each : std::exchange(track, {})) {
        append(track, each);
      }
    }
  }
}

std::vector<Span> Timeline::spans() const {
  std::vector<Span> all;
  for (const auto& [thread, track] : tracks_) {
    all.insert(all.end(), track.begin(), track.end());
  }
  return all;
}

} // namespace farside::profile
