#pragma once

// Sentences for errors and warnings.

#include "core/shortage.hpp"

#include <farside/error.hpp>

#include <array>
#include <cstdio>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>

namespace farside {

/// The parts one after another; integers in decimal. Like all here, it outlasts a brief shortage
/// of memory, so that reporting one error does not cause another.
template <class... Parts> [[gnu::cold]] std::string text(const Parts&... parts) {
  std::string joined;
  const auto append = [&joined]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      joined += std::to_string(part);
    } else {
      joined += part;
    }
  };
  persist([&] {
    joined.clear();
    (append(parts), ...);
  });
  return joined;
}

/// An error that is the fault of `rank`.
template <class... Parts>
[[gnu::cold]] Error blame(int rank, ErrorCode code, const Parts&... parts) {
  const std::string message = text(parts...);
  return persist([&] { return Error{code, message, rank}; });
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, const Parts&... parts) {
  throw blame(no_rank, code, parts...);
}

inline std::string errno_text(int number) {
  return persist([number] { return std::generic_category().message(number); });
}

/// To standard error, by one write, so that the lines of several ranks do not mix: `fprintf` makes
/// one for each 128 bytes. Allocates nothing.
inline void print_line(std::initializer_list<std::string_view> parts) noexcept {
  std::array<char, 4096> line; // the most that a pipe takes in one piece
  std::size_t used = 0;
  for (const std::string_view part : parts) {
    for (const char each : part) {
      if (used + 1 == line.size()) {
        (void)std::fwrite(line.data(), 1, used, stderr);
        used = 0;
      }
      line[used++] = each;
    }
  }
  line[used++] = '\n';
  (void)std::fwrite(line.data(), 1, used, stderr);
}

inline void warn(std::string_view message) noexcept { print_line({"farside warning: ", message}); }

} // namespace farside
