#pragma once

// The memory behind farside::allocate_memory, as other processes find it.

#include "memory/shared_memory.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>

namespace farside {

struct ArenaPlace {
  FileHandle file;
  std::uint64_t offset = 0;
};

/// Where another process can map these bytes, if one `allocate_memory` gave all of them.
std::optional<ArenaPlace> find_in_arena(const void* memory, std::size_t bytes);

} // namespace farside
