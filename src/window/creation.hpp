#pragma once

#include "window/window_state.hpp"

namespace farside::detail {

/// Collective. `base` is the user's memory of a created window. Every rank gets a window, or
/// throws the same error with nothing left behind.
std::shared_ptr<WindowState> create_window(const std::shared_ptr<TeamState>& team, Flavor flavor,
                                           void* base, std::size_t bytes,
                                           const WindowOptions& options);

} // namespace farside::detail
