#pragma once

#include "team/courier.hpp"
#include "window/health.hpp"

#include <algorithm>
#include <chrono>

namespace farside::detail {

/// Paces a wait that has to ask another rank's card again and again, so that many who wait do not
/// crowd out the one that they wait for. The caller holds no lock.
class Pacer {
public:
  using Clock = std::chrono::steady_clock;

  Pacer(const team::Courier& courier, const Health& health) noexcept
      : courier_{courier}, health_{health}, wait_{courier.wait()} {}

  [[nodiscard]] Clock::duration elapsed() const noexcept { return Clock::now() - start_; }

  /// Makes progress for a small part of the time waited so far, and for longer the more `ahead`
  /// come first. Throws if the window is revoked.
  template <class Describe> void pause(Describe describe, std::uint64_t ahead = 0) {
    using namespace std::chrono_literals;
    const auto places = static_cast<int>(std::min<std::uint64_t>(ahead, 1000)) + 1;
    const Clock::time_point until =
        Clock::now() + std::min<Clock::duration>(places * (1us + elapsed() / 32), 1ms);
    do {
      wait_.step(describe);
    } while (Clock::now() < until);
    health_.check_usable();
    if (wait_.is_slow()) {
      courier_.attend(wait_);
    }
  }

  /// Whether `rank` is lost, and has been for so long that what it posted last has arrived.
  bool has_lost(int rank) {
    transport::Peer& peer = courier_.roster().peer(rank);
    wait_.depend_on(peer);
    return wait_.gives_up(peer.is_lost());
  }

private:
  const team::Courier& courier_;
  const Health& health_;
  transport::Wait wait_;
  Clock::time_point start_ = Clock::now();
};

} // namespace farside::detail
