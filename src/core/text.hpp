#pragma once

// Sentences for errors and warnings.

#include <farside/error.hpp>

#include <cstdio>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>

namespace farside {

/// The parts one after another; integers in decimal.
template <class... Parts> [[gnu::cold]] std::string text(const Parts&... parts) {
  std::string joined;
  const auto append = [&joined]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      joined += std::to_string(part);
    } else {
      joined += part;
    }
  };
  (append(parts), ...);
  return joined;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, const Parts&... parts) {
  throw Error{code, text(parts...)};
}

inline std::string errno_text(int number) { return std::generic_category().message(number); }

/// One write, so that the lines of several ranks do not mix.
inline void warn(std::string_view message) noexcept {
  (void)std::fprintf(stderr, "farside warning: %.*s\n", static_cast<int>(message.size()),
                     message.data());
}

} // namespace farside
