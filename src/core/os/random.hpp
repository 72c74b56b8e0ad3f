#pragma once

#include "core/text.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdint>

namespace farside {

/// From the kernel, so that nobody can guess it.
inline std::uint64_t random_word() {
  std::uint64_t word = 0;
  if (::getentropy(&word, sizeof word) != 0) {
    fail(ErrorCode::system, "cannot get random bytes: ", errno_text(errno));
  }
  return word;
}

} // namespace farside
