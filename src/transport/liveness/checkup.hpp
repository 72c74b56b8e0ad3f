#pragma once

// A connection that breaks can swallow a message after the back end has reported it sent, and most
// back ends then connect again without a word. So a stream's origin looks at it at every tick, and
// pings its target while it stands still. A target that does not poll is waited for.

#include "transport/liveness/note.hpp"

#include <algorithm>
#include <cstdint>

namespace farside::transport {

class Checkup {
public:
  /// A stream's counts.
  struct Standing {
    std::uint64_t sent;
    std::uint64_t asked;   ///< batches that a reply must acknowledge
    std::uint64_t applied; ///< those that one has
    std::uint64_t natives_posted;
    std::uint64_t natives_retired;
  };
  enum class Finding : std::uint8_t {
    quiet,  ///< nothing is in doubt, or it is too early to say
    alive,  ///< the target has answered, or made progress
    silent, ///< a ping is unanswered
    // The stream cannot go on:
    lost_message,
    unanswering, ///< the target polls, and yet hears no ping
  };
  struct Result {
    Finding finding;
    bool wants_ping = false;
  };

  /// `applied` is the low bits of how many batches the target has applied, of `sent`. `is_held`
  /// if it has the next, but must serve others first.
  void note_pong(std::uint64_t sent, std::uint16_t applied, bool is_held) noexcept {
    const auto behind = static_cast<std::uint16_t>(sent - applied);
    confirmed_ = std::max(confirmed_, sent - std::min<std::uint64_t>(behind, sent));
    has_pong_ = true;
    is_held_ = is_held;
  }
  /// Has the next tick ping the target, though nothing is outstanding.
  void demand_ping() noexcept { is_demanded_ = true; }
  [[nodiscard]] bool awaits_pong() const noexcept { return is_pinging_; }

  /// `presence` is the target's, or `no_descriptors` if this process has none.
  Result tick(const Standing& now, Presence presence, Ticks patience) noexcept;

private:
  std::uint64_t confirmed_ = 0; ///< batches applied, by the pongs
  std::uint64_t progress_ = 0;
  Ticks stalled_{0};
  Ticks unanswered_{0};
  Ticks in_vain_{0}; ///< time in which the target could be heard, and yet nothing moved
  bool is_pinging_ = false;
  bool is_demanded_ = false;
  bool has_pong_ = false;
  bool is_held_ = false;
};

} // namespace farside::transport
