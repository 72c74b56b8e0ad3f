#pragma once

#include "profile/profile.hpp"

#include <ostream>

namespace farside::profile {

/// One HTML page, which needs no other file and no network.
void write_page(std::ostream& out, const Profile& profile);
/// The timeline, in the Chrome trace format.
void write_trace(std::ostream& out, const Profile& profile);

} // namespace farside::profile
