#pragma once

#include "team/team_state.hpp"
#include "window/access/ports.hpp"
#include "window/quiescence.hpp"

#include <memory>

namespace farside::detail {

/// A window at one rank, less its synchronisation. Each part is given those above it.
struct WindowParts {
  WindowParts(std::shared_ptr<TeamState> its_team, Segments its_segments, const std::string& name,
              DirectCount* direct_count)
      : team{std::move(its_team)}, segments{std::move(its_segments)},
        fast_paths{segments, direct_count != nullptr}, health{title_for(name), team->roster(),
                                                              segments.header->revoked_by,
                                                              fast_paths,
                                                              [this] { ports.cancel(); }},
        courier{team->engine(), team->roster(), segments.file.window, health},
        exposed{segments, courier, health}, ports{{segments, courier, health, fast_paths, hook,
                                                   exposed, direct_count, lifetime},
                                                  team->engine().first_worker()},
        quiescence{segments, courier, health, ports} {}

  /// For errors and stall reports: "window 'bins'", or "window 3" if it has no name.
  [[nodiscard]] std::string title_for(const std::string& name) const {
    return name.empty() ? text("window ", segments.file.window - team->id())
                        : text("window '", name, "'");
  }

  /// Set by whoever owns these, before the window is used.
  std::weak_ptr<const void> lifetime;
  std::shared_ptr<TeamState> team;
  Segments segments;
  FastPaths fast_paths;
  Health health;
  team::Courier courier;
  ExposedMemory exposed;
  HookSlot hook;
  Ports ports;
  Quiescence quiescence;
};

} // namespace farside::detail
