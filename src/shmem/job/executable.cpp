#include "shmem/job/executable.hpp"

#include "core/bytes.hpp"
#include "core/os/executable.hpp"

#include <algorithm>

namespace farside::shmem {

std::uint64_t executable_digest() noexcept {
  return digest_of(std::as_bytes(this_executable().headers));
}

bool is_constant(const void* memory, std::size_t bytes) noexcept {
  static const Executable executable = this_executable();
  return std::ranges::any_of(executable.headers, [&](const auto& header) {
    const std::uint64_t at =
        reinterpret_cast<std::uintptr_t>(memory) - executable.base - header.p_vaddr;
    return (header.p_type == PT_GNU_RELRO ||
            (header.p_type == PT_LOAD && (header.p_flags & PF_W) == 0)) &&
           at < header.p_memsz && bytes <= header.p_memsz - at;
  });
}

} // namespace farside::shmem
