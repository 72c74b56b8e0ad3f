#pragma once

#include <link.h>

#include <cstdint>
#include <span>

namespace farside {

/// The program's own file as the loader has mapped it, without its libraries.
struct Executable {
  std::uintptr_t base = 0; ///< to be added to the headers' addresses
  std::span<const ElfW(Phdr)> headers;
};

inline Executable this_executable() noexcept {
  Executable executable;
  ::dl_iterate_phdr(
      [](dl_phdr_info* first, std::size_t /*size*/, void* result) {
        *static_cast<Executable*>(result) = {first->dlpi_addr,
                                             {first->dlpi_phdr, first->dlpi_phnum}};
        return 1;
      },
      &executable);
  return executable;
}

} // namespace farside
