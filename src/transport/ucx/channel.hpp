#pragma once

#include "transport/backend.hpp"

#include <ucp/api/ucp.h>

#include <memory>
#include <optional>

namespace farside::transport::ucx {

/// A channel is a worker.
std::unique_ptr<Channel> open_worker(ucp_context_h context);

/// UCX's operation on one element, if it has one that fits.
std::optional<ucp_atomic_op_t> atomic_opcode(AtomicKind kind) noexcept;

} // namespace farside::transport::ucx
