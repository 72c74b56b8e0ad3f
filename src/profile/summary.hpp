#pragma once

// What the text and the page both say of a profile.

#include "profile/profile.hpp"

namespace farside::profile {

/// The first row has the headings, and the first column the names.
using Table = std::vector<std::vector<std::string>>;

/// "4 ranks for 1.9 s, with 93% of their time in farside's waits".
std::string headline(const Profile& profile);
/// The costliest first.
Table costs_by_kind(const Profile& profile, std::size_t most);
Table costs_by_window(const Profile& profile, std::size_t most);
/// Round trips, sizes, batches, the busiest ranks and locks, each with its heading.
std::vector<std::pair<std::string, std::string>> facts(const Profile& profile);

/// All of that in some twenty lines, and then the advice.
std::string summary_of(const Profile& profile);

} // namespace farside::profile
