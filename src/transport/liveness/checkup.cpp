#include "transport/liveness/checkup.hpp"

#include <utility>

namespace farside::transport {
namespace {

/// A ping can be lost as any message can.
constexpr Ticks ping_period{5};
/// A target that everybody wants is not helped by their pings.
constexpr Ticks rest_when_held{10};

} // namespace

Checkup::Result Checkup::tick(const Standing& now, Presence presence, Ticks patience) noexcept {
  const bool answered = std::exchange(has_pong_, false);
  const bool demanded = std::exchange(is_demanded_, false);
  const std::uint64_t progress = now.applied + confirmed_ + now.natives_retired;
  const bool moved = std::exchange(progress_, progress) != progress;
  const bool outstanding = now.applied < now.asked || now.natives_retired < now.natives_posted ||
                           std::max(now.applied, confirmed_) < now.sent;

  if (std::exchange(is_held_, false)) {
    stalled_ = -rest_when_held;
    in_vain_ = {};
  } else if (moved || !outstanding) {
    stalled_ = in_vain_ = {};
  } else {
    ++stalled_;
    // Silence counts half. After an outage TCP may pause for as long again before it retransmits.
    in_vain_ += Ticks{answered || presence == Presence::no_descriptors ? 2
                      : presence == Presence::serving                  ? 1
                                                                       : 0};
    if (in_vain_ > 2 * patience) {
      return {answered ? Finding::lost_message : Finding::unanswering};
    }
  }

  // The first tick may have come just after the message left.
  const bool in_doubt = demanded || stalled_ > Ticks{1};
  const bool is_silent = std::exchange(is_pinging_, in_doubt) && in_doubt && !answered;
  unanswered_ = is_silent ? unanswered_ + Ticks{1} : Ticks{0};
  return {answered || moved ? Finding::alive
          : is_silent       ? Finding::silent
                            : Finding::quiet,
          in_doubt && unanswered_ % ping_period == Ticks{0}};
}

} // namespace farside::transport
