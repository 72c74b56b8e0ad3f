#pragma once

#include "window/window_parts.hpp"

#include <functional>

namespace farside::detail {

/// Makes a window of its segments and exposes it, within the agreement.
using BuildWindow = std::function<WindowParts&(const std::shared_ptr<TeamState>&, Segments)>;

/// Collective. `memory` is the user's in a created window, and otherwise only its size counts.
/// Every rank has built a window that is ready for use, or throws the same error.
void create_window(const std::shared_ptr<TeamState>& team, Flavor flavor,
                   std::span<std::byte> memory, const WindowOptions& options,
                   const BuildWindow& build);

} // namespace farside::detail
