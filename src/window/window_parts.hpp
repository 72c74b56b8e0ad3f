#pragma once

#include "team/insight/monitor.hpp"
#include "team/team_state.hpp"
#include "window/access/ports.hpp"
#include "window/functions/dispatcher.hpp"
#include "window/quiescence.hpp"

#include <memory>

namespace farside::detail {

inline Observers observers_for(const TeamState& team) {
  const team::Monitor* const monitor = team::monitor_of(team);
  return {monitor != nullptr && monitor->recorder != nullptr
              ? std::make_unique<profile::Log>(*monitor->recorder)
              : nullptr};
}

/// A window at one rank, less its synchronisation. Each part is given those above it.
struct WindowParts {
  WindowParts(std::shared_ptr<TeamState> its_team, Segments its_segments,
              const WindowOptions& options, const FunctionTable& functions)
      : team{std::move(its_team)}, segments{std::move(its_segments)}, observers{observers_for(
                                                                          *team)},
        fast_paths{segments, team->engine().settings().stats || observers.log},
        health{title_for(options.name), team->roster(), segments.header->revoked_by, fast_paths,
               [this] { ports.cancel(); }},
        courier{team->engine(), team->roster(), segments.file.window, health}, exposed{segments,
                                                                                       courier,
                                                                                       health},
        caller{options.functions
                   ? std::make_unique<Caller>(segments, courier, health, fast_paths, hook)
                   : nullptr},
        ports{{segments, courier, health, fast_paths, hook, exposed, observers, caller.get(),
               lifetime},
              team->engine().first_worker()},
        quiescence{segments, courier, health, ports} {
    if (caller) {
      caller->attach(ports.first());
      dispatcher = std::make_unique<Dispatcher>(functions, options.state, *caller, segments,
                                                courier, health);
      exposed.recipient = dispatcher.get();
      fast_paths.make_wary();
    }
  }

  /// For errors and stall reports: "window 'bins'", or "window 3" if it has no name.
  [[nodiscard]] std::string title_for(const std::string& name) const {
    return name.empty() ? text("window ", segments.file.window - team->id())
                        : text("window '", name, "'");
  }

  /// Set by whoever owns these, before the window is used.
  std::weak_ptr<const void> lifetime;
  std::shared_ptr<TeamState> team;
  Segments segments;
  Observers observers;
  FastPaths fast_paths;
  Health health;
  team::Courier courier;
  ExposedMemory exposed;
  HookSlot hook;
  std::unique_ptr<Caller> caller; ///< null, as is the dispatcher, without remote functions
  Ports ports;
  Quiescence quiescence;
  std::unique_ptr<Dispatcher> dispatcher;
};

} // namespace farside::detail
