#pragma once

#include "core/text.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace farside {

/// A regular file stays as it was if this throws, unless it can only be written in place.
inline void replace_file(const std::filesystem::path& file, std::string_view contents) {
  namespace fs = std::filesystem;
  const auto write_to = [&](const fs::path& place) {
    std::ofstream out{place, std::ios::binary};
    out << contents;
    out.close();
    return out ? 0 : errno;
  };
  std::error_code refusal;
  const fs::path real = fs::canonical(file, refusal);
  bool is_in_place = !fs::is_regular_file(real) || ::access(real.parent_path().c_str(), W_OK) != 0;
  int error = 0;
  if (!is_in_place) {
    const fs::path draft = text(real.string(), ".new", ::getpid());
    if (error = write_to(draft); error == 0) {
      fs::permissions(draft, fs::status(real).permissions(), refusal);
      fs::rename(draft, real, refusal);
      is_in_place = static_cast<bool>(refusal); // as for a file that is a mount point
    }
    fs::remove(draft, refusal);
  }
  if (error = is_in_place ? write_to(file) : error; error != 0) {
    fail(ErrorCode::system, "cannot write ", file.string(), ": ", errno_text(error));
  }
}

} // namespace farside
