#pragma once

// Cross-memory attach: the kernel copies between this process and another, which takes no part.

#include "core/bytes.hpp"

#include <cstdint>
#include <span>

namespace farside::transport::shm {

struct ForeignAddress {
  std::int32_t pid;
  std::uint64_t address;
};

/// False where a ptrace policy or a seccomp filter forbids it.
bool may_attach(ForeignAddress where) noexcept;

/// Both throw `peer_failed` if the process is gone, and `transport` for any other cause.
void write_across(ForeignAddress to, ByteSpan source);
void read_across(ForeignAddress from, std::span<std::byte> result);

} // namespace farside::transport::shm
