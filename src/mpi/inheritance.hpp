#pragma once

#include <string>
#include <vector>

namespace farside::mpi {

/// The variables, as NAME=VALUE, that give a spawned child this process's route and settings. The
/// launcher gives it only those of its own environment.
std::vector<std::string> inherited_variables();

} // namespace farside::mpi
