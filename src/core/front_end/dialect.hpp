#pragma once

#include <cstdint>

namespace farside {

/// The interface through which a program uses a window, and in whose terms farside speaks of it.
enum class Dialect : std::uint8_t { native, mpi, openshmem };

} // namespace farside
