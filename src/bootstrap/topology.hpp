#pragma once

#include "bootstrap/nic.hpp"

#include <farside/system.hpp>

#include <sched.h>

#include <cstddef>
#include <span>

namespace farside::bootstrap {

/// The NUMA node that this process is bound within, or -1. Far cheaper than `locality()`, which
/// also looks for NICs.
int numa_node();

/// The same for a process of this machine that may run on `cpus`.
int numa_node_of(const cpu_set_t& cpus);

/// The machine's network cards, the nearest to this process first.
std::vector<Nic> nics();
std::vector<Nic> nics_of(std::span<const unsigned> cpus);

/// Whether the kernel has an RDMA card that is up, and that has `name` or that IP interface unless
/// `name` is empty.
bool has_rdma_card(const std::string& name);

/// `locality()` for a process that may run on `cpus`, by the operating system's numbers.
LocalityInfo locality_of(std::span<const unsigned> cpus);

/// Asks that the whole pages of `memory`, not yet touched, come from this process's NUMA node.
/// Free on a machine with one node. A refusal is no error: the memory is then merely slower.
void place_here(std::span<std::byte> memory) noexcept;

} // namespace farside::bootstrap
