#pragma once

#include "transport/server/server.hpp"

namespace farside::transport {

/// Applies one batch, whose turn it is, and queues its reply. It trusts nothing: each command is
/// checked for window, bounds, type and length before it touches memory. False if one is
/// malformed, which ends the batch there.
bool apply_batch(Server& server, Lane& lane, Inbound& inbound, ByteSpan batch) noexcept;

} // namespace farside::transport
