#pragma once

#include <utility>

namespace farside::detail {

/// Lets the library wrap and unwrap the public handles.
struct Access {
  template <class Handle, class State> static Handle wrap(State state) noexcept {
    return Handle{std::move(state)};
  }
  template <class Handle> static auto& state(Handle& handle) noexcept { return handle.state_; }
};

} // namespace farside::detail
