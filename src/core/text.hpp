#pragma once

// Sentences for errors and warnings.

#include "core/shortage.hpp"

#include <farside/error.hpp>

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

/// One write, so that the lines of several ranks do not mix.
inline void warn(std::string_view message) noexcept {
  (void)std::fprintf(stderr, "farside warning: %.*s\n", static_cast<int>(message.size()),
                     message.data());
}

} // namespace farside
