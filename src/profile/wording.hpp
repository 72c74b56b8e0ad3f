#pragma once

// A profile's numbers and names, as people read them.

#include "profile/profile.hpp"

namespace farside::profile {

/// `part / whole`, or 0 if there is no whole.
double ratio(Count part, Count whole) noexcept;

/// "40,000".
std::string grouped(Count count);
/// "1 call", "40,000 calls".
std::string counted(Count count, std::string_view thing);
/// "1.5", "120".
std::string rounded(double number);
/// "92%".
std::string percent(double share);
/// "31 us", "1.9 s".
std::string as_time(double nanoseconds);
inline std::string as_time(Nanoseconds time) { return as_time(static_cast<double>(time)); }
/// "8 B", "313 KiB".
std::string as_size(double bytes);
inline std::string as_size(Count bytes) { return as_size(static_cast<double>(bytes)); }
/// "up to 64 B".
std::string size_class_name(std::size_t size_class);
/// "single get".
std::string label(CallKind kind);
/// "rank 3", "ranks 32 to 63".
std::string row_name(const Profile& profile, Count row);

/// One short line of valid UTF-8, with `\xNN` for any byte that would spoil that.
std::string printable(std::string_view title);

} // namespace farside::profile
