#include "footprint.hpp"

#include <malloc.h>

#include <fstream>
#include <limits>

namespace bench {

Word resident_bytes() {
  malloc_trim(0); // or growth would hide in pages that are free but still resident
  std::ifstream file{"/proc/self/smaps_rollup"}; // exact, unlike statm
  for (std::string word; file >> word;) {
    if (Word kibibytes = 0; word == "Rss:" && file >> kibibytes) {
      return kibibytes * 1024;
    }
  }
  throw std::runtime_error{"cannot read the resident size from /proc/self/smaps_rollup"};
}

Word heap_bytes() {
  const auto heap = mallinfo2();
  return static_cast<Word>(heap.uordblks + heap.hblkhd);
}

Word shared_bytes() {
  std::ifstream file{"/proc/self/maps"};
  std::uint64_t total = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  char dash = 0;
  for (std::string permissions; file >> std::hex >> start >> dash >> end >> permissions;) {
    total += permissions.ends_with('s') ? end - start : 0;
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return static_cast<Word>(total);
}

} // namespace bench
