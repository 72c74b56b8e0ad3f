#include <farside/system.hpp>

#include "core/built.h"

namespace farside {

std::string_view version() noexcept { return FARSIDE_BUILT_VERSION; }

} // namespace farside
