#pragma once

// What the checking mode can know of the program's own MPI calls.

#include "core/front_end/meetings.hpp"

#include <optional>
#include <string>

namespace farside::check {

/// Those of the module that `farside-run --check` preloads, or null.
Meetings* preloaded_meetings() noexcept;

/// A call that the program or one of its libraries imports, by which ranks can synchronise unseen.
std::optional<std::string> find_unseen_call();

} // namespace farside::check
