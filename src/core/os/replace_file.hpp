#pragma once

#include "core/text.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace farside {

/// A regular file stays as it was if this throws, unless it can only be written in place.
inline void replace_file(const std::filesystem::path& file, std::string_view contents) {
  namespace fs = std::filesystem;
  std::error_code refusal;
  const auto write_to = [&](const fs::path& place) {
    std::ofstream out{place, std::ios::binary};
    out << contents;
    out.close();
    if (!out) {
      const int error = errno;
      if (place != file) {
        fs::remove(place, refusal);
      }
      fail(ErrorCode::system, "cannot write ", file.string(), ": ", errno_text(error));
    }
  };
  const fs::path real = fs::canonical(file, refusal);
  if (fs::is_regular_file(real) && ::access(real.parent_path().c_str(), W_OK) == 0) {
    const fs::path draft = text(real.string(), ".new", ::getpid());
    write_to(draft);
    fs::permissions(draft, fs::status(real).permissions(), refusal);
    fs::rename(draft, real, refusal);
    if (!refusal) {
      return;
    }
    fs::remove(draft, refusal); // the file may be a mount point
  }
  write_to(file);
}

} // namespace farside
