#pragma once

// A rank in a collective call waits for one partner, who may only be waiting for another. To name
// those that are really missing, ranks that have waited for half the time until a stall report tell
// each other whom they know to be there. Any rank in the same call that hears of this joins in.

#include "team/courier.hpp"

#include <vector>

namespace farside::team {

class RollCall {
public:
  RollCall(const Courier& courier, const char* call) noexcept : courier_{courier}, call_{call} {}

  /// In each round of a slow wait.
  void attend(const transport::Wait& wait);
  /// "fence on window 'w' at rank 0 waits for ranks 3, 7". If it knows no better, for `partner`.
  [[nodiscard]] std::string explain(int partner) const;

private:
  using Clock = transport::Wait::Clock;

  void read(ByteSpan letter);
  void answer();

  const Courier& courier_;
  const char* call_;
  bool has_begun_ = false;
  std::vector<std::uint8_t> present_; ///< a bit for each rank; empty until it takes part
  Clock::duration period_{};
  Clock::time_point next_;
};

} // namespace farside::team
