#pragma once

// Telling a GPU's memory, which farside cannot load or store, from the host's.

#include <mpi.h>

#include <cstdint>
#include <string>

namespace farside::mpi {

/// Whether the process has loaded CUDA's driver by now. farside never loads it.
bool has_device_driver() noexcept;
/// Whether the driver is loaded, or this host has a GPU of NVIDIA's or AMD's.
bool may_have_device() noexcept;

/// Managed memory moves to whoever touches it, so the CPU can use it, but a card cannot.
enum class Residence : std::uint8_t { host, managed, device };
/// Asks the driver, if `has_device_driver` has found one.
Residence residence_of(const void* address) noexcept;

/// What the info of a new window says of its memory and of its operations' buffers.
struct DeclaredKinds {
  static constexpr const char* assertion_key = "mpi_assert_memory_alloc_kinds";

  explicit DeclaredKinds(MPI_Info info);

  bool has_device = false;
  /// The program's assertion, if it names only kinds of host memory. Else empty.
  std::string host_only;
};

} // namespace farside::mpi
