#pragma once

#include <farside/settings.hpp>

#include <string>
#include <vector>

namespace farside {

namespace detail {
/// One sentence for each `FARSIDE_*` variable that is no setting, with the nearest name.
/// Exported for farside-info.
FARSIDE_API std::vector<std::string> unknown_variable_warnings();
} // namespace detail

/// The pretend node of a rank of MPI_COMM_WORLD under `Settings::pretend_nodes`; 0 without it.
/// A count splits the ranks into blocks, and a list repeats. Throws `invalid_setting`.
int pretend_node(const Settings& settings, int world_rank, int world_size);

} // namespace farside
