#pragma once

// What the drop-in and OpenSHMEM tell the library and ask of it. Exported, but no part of the API.

#include "core/front_end/dialect.hpp"

#include <farside/raw_window.hpp>

#include <functional>
#include <string>

namespace farside::detail {

/// `unit` is the bytes of one of MPI's displacements, or 0 if the ranks have none in common.
FARSIDE_API void set_dialect(const RawWindow& window, Dialect dialect,
                             std::size_t unit = 0) noexcept;
/// "window 'bins'". Empty if the window is.
FARSIDE_API std::string title_of(const RawWindow& window);
/// For its stall report. `call` lasts.
FARSIDE_API void name_request(Request& request, const char* call) noexcept;
/// `RawWindow::wait_until`, for a lock whose queue is kept by the rank `home`. The profile takes it
/// for a lock wait, and a stall names `call` and the rank that is next ahead.
FARSIDE_API void wait_in_queue(const RawWindow& window, const char* call, int home, int ahead,
                               const std::function<bool()>& is_granted);
/// Whether a runtime of this process has finished a profile.
FARSIDE_API bool has_profiled() noexcept;

} // namespace farside::detail
