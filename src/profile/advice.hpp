#pragma once

#include "profile/profile.hpp"

namespace farside::profile {

/// One or two sentences that name the main cost and its remedy.
std::string advice_on(const Profile& profile);

} // namespace farside::profile
