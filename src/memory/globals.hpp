#pragma once

// The executable's global and static variables, once `share_globals` has moved them into a file.

#include "memory/file_handle.hpp"

#include <farside/memory.hpp>

#include <cstdint>
#include <vector>

namespace farside {

struct GlobalsFile {
  FileHandle handle;
  std::uint64_t bytes = 0;
  std::vector<GlobalPages> pages; ///< with their offsets in the file
};

/// Shares them, if that has not been done.
GlobalsFile globals_file();

} // namespace farside
