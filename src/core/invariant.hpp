#pragma once

// Checks of farside's own logic, never of a caller's input. Only the builds for finding bugs have
// them (see the option `invariants`); elsewhere the condition is compiled but never evaluated.

#include <cstdio>
#include <cstdlib>

namespace farside {

#ifdef FARSIDE_CHECK_INVARIANTS
inline constexpr bool checks_invariants = true;
#else
inline constexpr bool checks_invariants = false;
#endif

[[noreturn]] inline void break_invariant(const char* condition, const char* file,
                                         int line) noexcept {
  (void)std::fprintf(stderr, "farside: invariant broken at %s:%d: %s\n", file, line, condition);
  std::abort();
}

} // namespace farside

#define FARSIDE_ASSERT(condition) \
  (!::farside::checks_invariants || (condition) \
       ? void() \
       : ::farside::break_invariant(#condition, __FILE__, __LINE__))
