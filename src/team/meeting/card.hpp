#pragma once

#include "bootstrap/host.hpp"
#include "memory/shared_memory.hpp"
#include "transport/stream/lane.hpp"

#include <algorithm>

namespace farside::team {

/// How the errors of that collective call start.
inline constexpr std::string_view making_a_team = "making a team";
inline constexpr std::string_view choosing_an_interface = "choosing an interface";

/// What a process tells the others of its machine about itself when a team is made.
struct Card {
  struct Fixed {
    transport::Identity identity;
    bootstrap::Host host;
    std::uint64_t node;
    FileHandle announcements;
    std::int32_t rank;
    std::int32_t unused = 0; ///< leaves no padding to send
  } fixed{};
  Bytes shm_address;
  Bytes local_watch;
};

inline const Card& own_card_in(std::span<const Card> cards, int rank) noexcept {
  return *std::ranges::find(cards, rank, [](const Card& card) { return card.fixed.rank; });
}

} // namespace farside::team
