#pragma once

#include "transport/backend.hpp"

#include <memory>

namespace farside::transport {

/// Messages through an inbox in shared memory, and cross-memory attach as the native write and
/// read. It has no atomics. Where the kernel forbids the attach, `unpack_key` returns null, which
/// sends the transfer by messages instead; only this back end may do that.
std::unique_ptr<Backend> open_shm(const Settings& settings);

} // namespace farside::transport
