#pragma once

#include "team/barrier.hpp"
#include "window/access/ports.hpp"

namespace farside::sync {

/// Collective. Completes every rank's operations, and is a barrier.
void fence(detail::Ports& ports, team::Barrier& barrier);

} // namespace farside::sync
