#pragma once

#include "bootstrap/host.hpp"
#include "memory/shared_memory.hpp"
#include "transport/stream/lane.hpp"

namespace farside::team {

/// How the errors of that collective call start.
inline constexpr std::string_view making_a_team = "making a team";

/// What a process tells the others about itself when a team is made.
struct Card {
  struct Fixed {
    transport::Identity identity;
    bootstrap::Host host;
    std::uint64_t node;
    std::uint64_t settings; ///< a hash of those that must agree
    FileHandle announcements;
  } fixed{};
  Bytes shm_address;
  Bytes local_watch;
  Bytes network_address;
  Bytes remote_watch;
};

} // namespace farside::team
