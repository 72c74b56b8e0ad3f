#include "memory/huge_pages.hpp"

#include "core/align.hpp"
#include "core/os/proc.hpp"
#include "memory/shared_memory.hpp"

#include <sys/mman.h>

#include <cstdint>

namespace farside {
namespace {

/// Less than this has few enough small pages.
constexpr std::size_t least_bytes = std::size_t{8} << 20;

// Linux 5.14 and 6.1 have these, and the C library may not know them yet.
constexpr int madv_populate_write = 23;
constexpr int madv_collapse = 25;

} // namespace

std::size_t huge_page_size() {
  static const std::size_t size = [] {
    const std::string folder = "/sys/kernel/mm/transparent_hugepage/";
    const auto says = [&](const char* file, const char* choice) {
      return read_text(folder + file).find(choice) != std::string::npos;
    };
    const bool is_off = says("shmem_enabled", "[deny]") ||
                        (says("shmem_enabled", "[never]") && says("enabled", "[never]"));
    return is_off ? 0 : leading_number(read_text(folder + "hpage_pmd_size")).value_or(0);
  }();
  return size;
}

std::size_t alignment_for_huge_pages(std::size_t bytes) {
  return bytes < least_bytes || bytes < huge_page_size() || huge_page_size() == 0
             ? 1
             : huge_page_size();
}

void take_huge_pages(std::span<std::byte> memory) {
  const std::size_t huge = alignment_for_huge_pages(memory.size());
  if (huge == 1) {
    return;
  }
  const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
  memory = memory.subspan(align_up(address, huge) - address);
  memory = memory.first(align_down(memory.size(), huge));
  // Where the system gives them to shared memory that asks, the first touch of each gets one.
  (void)::madvise(memory.data(), memory.size(), MADV_HUGEPAGE);
  for (std::size_t offset = 0; offset < memory.size(); offset += huge) {
    if (::madvise(&memory[offset], page_size(), madv_populate_write) != 0) {
      return;
    }
  }
  // Most systems give them only to private memory. But the kernel will put a huge page in the place
  // of that one small page, on the same NUMA node.
  (void)::madvise(memory.data(), memory.size(), madv_collapse);
}

} // namespace farside
