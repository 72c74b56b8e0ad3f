#pragma once

#include <farside/system.hpp>

#include <cstddef>
#include <span>

namespace farside::bootstrap {

/// The NUMA node that this process is bound within, or -1. Far cheaper than `locality()`, which
/// also looks for NICs.
int numa_node();

/// `locality()` for a process that may run on `cpus`, by the operating system's numbers.
LocalityInfo locality_of(std::span<const unsigned> cpus);

/// Asks that the whole pages of `memory`, not yet touched, come from this process's NUMA node.
/// Free on a machine with one node. A refusal is no error: the memory is then merely slower.
void place_here(std::span<std::byte> memory) noexcept;

} // namespace farside::bootstrap
