#pragma once

#include "team/barrier.hpp"
#include "window/access/ports.hpp"

namespace farside::sync {

/// Collective. Completes every rank's operations, and is a barrier.
void fence(detail::Ports& ports, team::Barrier& barrier);

/// Collective, for ranks whose own operations and calls are complete. A barrier that also waits for
/// all that remote functions have started. False if the ranks could not meet.
bool meet(detail::Ports& ports, team::Barrier& barrier, const char* call, FirstError& errors);

} // namespace farside::sync
