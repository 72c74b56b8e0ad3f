#pragma once

#include "core/text.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace farside {

/// Where `replace_file` writes first: beside a regular file, and otherwise to `file` itself.
inline std::filesystem::path draft_of(const std::filesystem::path& file) {
  return std::filesystem::is_regular_file(file)
             ? std::filesystem::canonical(file).concat(text(".new", ::getpid()))
             : file;
}

/// A regular file stays as it was if this throws.
inline void replace_file(const std::filesystem::path& file, std::string_view contents) {
  const std::filesystem::path draft = draft_of(file);
  std::ofstream out{draft, std::ios::binary};
  out << contents;
  out.close();
  if (!out) {
    const int error = errno;
    if (std::error_code ignored; draft != file) {
      std::filesystem::remove(draft, ignored);
    }
    fail(ErrorCode::system, "cannot write ", file.string(), ": ", errno_text(error));
  }
  if (draft != file) {
    std::filesystem::permissions(draft, std::filesystem::status(file).permissions());
    std::filesystem::rename(draft, std::filesystem::canonical(file));
  }
}

} // namespace farside
