#pragma once

// The profile's file, which docs/profile-format.md describes. Ranks send each other the same text.

#include "profile/profile.hpp"

namespace farside::profile {

/// The first word of the file.
inline constexpr std::string_view magic = "farside-profile";
inline constexpr Count format_version = 1;
/// No profile comes near it.
inline constexpr std::size_t longest_file = std::size_t{128} << 20;

std::string to_text(const Profile& profile);
/// Throws `unsupported` for a later version, and `invalid_argument` for anything else that is
/// wrong.
Profile from_text(std::string_view whole);

} // namespace farside::profile
