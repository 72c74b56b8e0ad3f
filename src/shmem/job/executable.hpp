#pragma once

#include <cstddef>
#include <cstdint>

namespace farside::shmem {

/// The same on PEs that run one executable, and so have their variables at the same offsets.
std::uint64_t executable_digest() noexcept;

/// Whether these bytes are among the executable's constants, of which every PE has an equal copy.
bool is_constant(const void* memory, std::size_t bytes) noexcept;

} // namespace farside::shmem
