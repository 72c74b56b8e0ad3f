#pragma once

#include "profile/recorder.hpp"

#include <memory>

namespace farside::detail {

/// What watches a window's calls. Each is null unless a setting asks for it, and is there before
/// the window is used.
struct Observers {
  std::unique_ptr<profile::Log> log;
};

} // namespace farside::detail
