#pragma once

// Telling one MPI from another, for the routes and for farside-run.

#include "core/text.hpp"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace farside::mpi {

/// The MPI of this build, such as "Open MPI 4.1.4".
inline std::string built_for() {
#if defined(OPEN_MPI)
  return text("Open MPI ", OMPI_MAJOR_VERSION, ".", OMPI_MINOR_VERSION, ".", OMPI_RELEASE_VERSION);
#elif defined(MPICH)
  return "MPICH " MPICH_VERSION;
#else
  return text("MPI's standard ABI ", MPI_ABI_VERSION, ".", MPI_ABI_SUBVERSION);
#endif
}

/// What the MPI in this process says that it is. It need not have started, nor be that of the
/// build.
inline std::string library_version() {
  std::array<char, std::max(MPI_MAX_LIBRARY_VERSION_STRING, 8192)> buffer{};
  int length = 0;
  PMPI_Get_library_version(buffer.data(), &length);
  return buffer.data();
}

/// Whether `path` names an MPI's C library.
inline bool is_mpi_library(std::string_view path) {
  const std::string_view file = path.substr(path.rfind('/') + 1);
  const std::string_view name = file.substr(0, file.find(".so"));
  return name == "libmpi" || name == "libmpich" || name == "libmpi_abi";
}

} // namespace farside::mpi
