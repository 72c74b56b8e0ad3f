// The hosts' Fortran bindings call the C functions, but for MPI_Win_get_attr.

#include "mpi/pmpi/export.hpp"
#include "mpi/window/window.hpp"

#include <cstring>

// The standard ABI has no Fortran bindings: they are built on its C functions.
#if defined(MPICH) || defined(OPEN_MPI)

namespace farside::mpi {
namespace {

/// Fortran gets the value itself. False unless `key` is predefined.
bool get_predefined(MPI_Win handle, int key, MPI_Aint* value) {
  Window* const window = windows.find(handle);
  const void* const attribute = window != nullptr ? window->attribute(key) : nullptr;
  if (attribute == nullptr) {
    return false;
  }
  if (key == MPI_WIN_BASE || key == MPI_WIN_SIZE) {
    std::memcpy(value, attribute, sizeof *value);
  } else {
    *value = *static_cast<const int*>(attribute);
  }
  return true;
}

} // namespace
} // namespace farside::mpi

#if defined(MPICH)

// All three bindings end here. mpif.h and the mpi module number each key one above C's.
extern "C" FARSIDE_API int MPII_Win_get_attr(MPI_Win win, int key, void* value, int* flag,
                                             int representation) {
  constexpr int as_pointer = 0;
  if (representation != as_pointer) {
    for (const int c_key : {key, key - 1}) {
      if (farside::mpi::get_predefined(win, c_key, static_cast<MPI_Aint*>(value))) {
        *flag = 1;
        return MPI_SUCCESS;
      }
    }
  }
  return FARSIDE_HOST(MPII_Win_get_attr)(win, key, value, flag, representation);
}

#else

// mpi_f08 calls this too.
extern "C" FARSIDE_API void pmpi_win_get_attr_(MPI_Fint* win, MPI_Fint* key, MPI_Aint* value,
                                               MPI_Fint* flag, MPI_Fint* error) {
  if (farside::mpi::get_predefined(PMPI_Win_f2c(*win), *key, value)) {
    *flag = 1;
    *error = MPI_SUCCESS;
    return;
  }
  // By the library's name, since a program may have loaded its Fortran part privately.
  static void* const bindings = dlopen("libmpi_mpifh.so.40", RTLD_LAZY | RTLD_NOLOAD);
  static auto* const host = reinterpret_cast<decltype(pmpi_win_get_attr_)*>(
      dlsym(bindings != nullptr ? bindings : RTLD_NEXT, "ompi_win_get_attr_f"));
  host(win, key, value, flag, error);
}

// The names that other compilers give it.
#define FARSIDE_ALIAS(name) \
  extern "C" FARSIDE_API decltype(pmpi_win_get_attr_) name \
      __attribute__((weak, alias("pmpi_win_get_attr_")))
FARSIDE_ALIAS(pmpi_win_get_attr);
FARSIDE_ALIAS(pmpi_win_get_attr__);
FARSIDE_ALIAS(PMPI_WIN_GET_ATTR);
FARSIDE_ALIAS(mpi_win_get_attr);
FARSIDE_ALIAS(mpi_win_get_attr_);
FARSIDE_ALIAS(mpi_win_get_attr__);
FARSIDE_ALIAS(MPI_WIN_GET_ATTR);

#endif
#endif
