#pragma once

// What the C API's handles point to.

#include "c/boundary.hpp"

#include <farside/c/operation.h>
#include <farside/c/window.h>
#include <farside/layout.hpp>
#include <farside/raw_window.hpp>
#include <farside/settings.hpp>

#include <new>
#include <optional>

struct farside_settings {
  farside::Settings settings;
};

struct farside_team {
  farside::Team team;
};

struct farside_context {
  farside::Context context;
};

struct farside_layout {
  farside::Layout layout;
};

/// Owns a window, or belongs to a heap that does, or is a view through a context.
struct farside_window {
  explicit farside_window(farside::RawWindow made) noexcept : owned{std::move(made)}, view{owned} {}
  farside_window(const farside_window& other, const farside::Context& through)
      : first{other.first}, view{first->window->on(through)}, context{through} {}

  farside::RawWindow owned;
  const farside::RawWindow* window = &owned; ///< or the heap that has adopted it
  const farside_window* first = this;        ///< the handle whose `window` counts
  farside::RawView view;
  std::optional<farside::Context> context;
};

namespace farside::c {

inline Settings settings_of(const farside_settings* handle) {
  return handle != nullptr ? handle->settings : Settings{};
}
inline const Team& team_of(const farside_team* handle) { return required(handle, "team")->team; }
inline const RawWindow& window_of(const farside_window* handle) {
  return *required(handle, "window")->first->window;
}
inline const RawView& view_of(const farside_window* handle) {
  return required(handle, "window")->view;
}
inline RawWindow& owned_by(farside_window* handle) {
  if (!required(handle, "window")->owned) {
    fail(ErrorCode::invalid_argument, "this handle does not own its window: it belongs to a heap, "
                                      "or came from farside_window_on");
  }
  return handle->owned;
}

template <class Start>
farside_status start_request(farside_request* storage, Start start) noexcept {
  return guarded([&] {
    Request& request = *new (required(storage, "request")) Request{};
    request = start();
  });
}

/// Bad options, or a null `result`, give a precondition that fails, so that all ranks agree.
WindowOptions window_options(const farside_window_options* given, const void* result,
                             const char* result_name = "window");

} // namespace farside::c
