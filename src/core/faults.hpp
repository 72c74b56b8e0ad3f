#pragma once

// Failures on demand, for the tests of error agreement. Exported, but no part of the API.

#include <farside/export.h>

#include <cstdint>
#include <string_view>

namespace farside::detail {

/// What can fail on one rank alone while a team or a window is made.
enum class Step : std::uint8_t {
  // a team
  settings,
  start,
  load_backend,
  connect,
  // a window; a team's barrier also creates, reserves and maps a segment
  arguments,
  size,
  create_segment,
  reserve_segment,
  map_segment,
  registration,
  key_exchange,
  // a team again. An injected failure here makes one other rank's memory impossible to open.
  share,
};

/// "registering the segment", and so on: how an agreed error names the step.
FARSIDE_API std::string_view name_of(Step step) noexcept;

/// Makes this process fail the next time that it comes to `step`, with the cause "injected
/// failure". Every rank comes to every step, even one that has no work in it.
FARSIDE_API void inject_failure(Step step) noexcept;

/// Throws if a failure at `step` is due.
void check_injected_failure(Step step);

} // namespace farside::detail
