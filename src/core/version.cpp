#include <farside/runtime.hpp>
#include <farside/system.hpp>

#include "core/built.h"

#define FARSIDE_QUOTE(word) #word
#define FARSIDE_DOTTED(a, b, c) FARSIDE_QUOTE(a) "." FARSIDE_QUOTE(b) "." FARSIDE_QUOTE(c)

namespace farside {

static_assert(FARSIDE_VERSION_STRING == std::string_view{FARSIDE_BUILT_VERSION} &&
                  FARSIDE_DOTTED(FARSIDE_VERSION_MAJOR, FARSIDE_VERSION_MINOR,
                                 FARSIDE_VERSION_PATCH) == std::string_view{FARSIDE_BUILT_VERSION},
              "version.h and meson.build must name one version");

const int detail::layouts_1_1 = 0;

std::string_view version() noexcept { return FARSIDE_BUILT_VERSION; }

} // namespace farside
