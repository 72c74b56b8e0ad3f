#pragma once

#include "core/text.hpp"

#include <unistd.h>

#include <filesystem>

namespace farside {

/// Throws `invalid_setting` unless `file` could be written. `source` is where the user named it.
inline void require_writable(const std::filesystem::path& file, std::string_view source) {
  std::error_code ignored;
  const std::filesystem::path place =
      std::filesystem::exists(file, ignored) ? file : file.parent_path() / ".";
  const int error = std::filesystem::is_directory(file, ignored) ? EISDIR
                    : ::access(place.c_str(), W_OK) != 0         ? errno
                                                                 : 0;
  if (error != 0) {
    fail(ErrorCode::invalid_setting, source, " is \"", file.string(),
         "\", which cannot be written: ", errno_text(error));
  }
}

} // namespace farside
