#pragma once

#include "transport/backend.hpp"

#include <memory>

namespace farside::transport {

/// Loads the module of `which`, `ofi` or `ucx`, from beside this library, and starts it. Leaves
/// the program's signal handlers as they were. Throws `transport`.
std::unique_ptr<Backend> open_network(Transport which, const Settings& settings, Job job = {});

/// Whether this build has that module. Loads nothing.
bool is_built(Transport which);

} // namespace farside::transport
