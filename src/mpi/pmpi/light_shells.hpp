#pragma once

// Shells that the host knows nothing of, for more windows than MPICH has room for. farside keeps
// their names, attributes and error handlers itself.

#include <mpi.h>

#include <cstdint>
#include <type_traits>

namespace farside::mpi {

/// Their handles are the odd numbers from here. To MPICH those are invalid windows, and an odd one
/// is no object's address.
inline constexpr std::uintptr_t first_light = 0x2000'0001;
inline constexpr std::uintptr_t light_span = 0x400'0000;

template <class Handle> std::uintptr_t number_of(Handle handle) noexcept {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<std::uintptr_t>(handle);
  } else {
    return static_cast<std::uint32_t>(handle);
  }
}

/// True also for one that has been freed.
template <class Handle> bool is_light(Handle handle) noexcept {
  return number_of(handle) - first_light < light_span && number_of(handle) % 2 == 1;
}

MPI_Win make_light_shell();
// These are MPI's calls, for a handle that `is_light`.
int free_light_shell(MPI_Win* handle);
int set_light_name(MPI_Win handle, const char* name);
int get_light_attribute(MPI_Win handle, int key, void* value, int* flag);

} // namespace farside::mpi
