#pragma once

#include <cstddef>
#include <string_view>

namespace farside::test {

inline std::size_t occurrences(std::string_view text, std::string_view phrase) {
  std::size_t count = 0;
  for (auto at = text.find(phrase); at != std::string_view::npos; at = text.find(phrase, at + 1)) {
    ++count;
  }
  return count;
}

} // namespace farside::test
