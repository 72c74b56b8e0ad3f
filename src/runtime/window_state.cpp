#include "runtime/window_state.hpp"

#include "sync/fence.hpp"

namespace farside::detail {
namespace {

/// A team keeps a freed window's file for the next, if it has at most this much for each rank.
constexpr std::size_t max_spare_share = std::size_t{256} << 10;

} // namespace

WindowState::WindowState(std::shared_ptr<TeamState> team, Segments segments,
                         const WindowOptions& options, sync::Deferrals& deferrals,
                         const FunctionTable& functions, const Checking& checking)
    : parts{std::move(team), std::move(segments), options, functions},
      locks{parts.ports, deferrals, options.favors_lock_all},
      barrier{parts.courier, parts.segments.header->barrier}, epochs{parts.courier, parts.ports},
      signals{parts.exposed, parts.courier, parts.health},
      check{checking.checker != nullptr ? std::make_unique<check::WindowCheck>(
                                              parts, *checking.checker, checking.is_disjoint)
                                        : nullptr} {
  parts.exposed.expose(locks.server(), [&ports = parts.ports](int rank, std::uint64_t region) {
    return ports.give_back(rank, region);
  });
}

void WindowState::tick(bool after_loss) {
  const team::Roster& roster = parts.courier.roster();
  if (after_loss) {
    for (const int rank : roster.node_ranks) {
      if (roster.peer(rank).is_lost()) {
        parts.fast_paths.shut(rank);
      }
    }
  }
  if (parts.dispatcher) {
    parts.dispatcher->tick();
  }
  if (!parts.health.is_revoked()) {
    locks.server().check_holders();
    parts.ports.for_each([](Port& port) { port.send_forgotten(); });
  } else if (!std::exchange(noticed_revocation_, true)) {
    parts.fast_paths.shut_all(); // a tick ahead, so that a read under way still gets true values
  } else {
    parts.quiescence.fall_quiet();
  }
}

std::chrono::milliseconds WindowState::patience() const noexcept {
  const std::chrono::milliseconds timeout = parts.courier.engine().settings().peer_timeout;
  return timeout.count() != 0 ? timeout : Settings{}.peer_timeout;
}

void WindowState::release_locks(const char* call) {
  if (const std::size_t held = parts.health.is_revoked() ? 0 : locks.release_everything()) {
    warn(text(parts.courier.describe(call), " still held ", held, held == 1 ? " lock" : " locks",
              ", and has let go"));
  }
}

void WindowState::free(const char* call) {
  FirstError errors;
  bool met = false;
  if (!parts.health.is_revoked()) {
    if (check) {
      check->before_free();
    }
    errors.run([&] { release_locks(call); });
    errors.run([&] { parts.ports.complete_all(call); });
    if (parts.segments.card.synchronizes()) { // a release must not find its word gone
      errors.run([&] { parts.ports.for_each([](Port& port) { port.targets().land_natives(); }); });
    }
    met = sync::meet(parts.ports, barrier, call, errors);
  }
  if (!met && parts.health.is_revoked()) {
    const Error revoked = *parts.health.interruption();
    abandon();
    throw Error{revoked};
  }
  freed_by_all_ = met && !errors.any();
  errors.run([&] { reachable_ = !met && !parts.quiescence.await_survivors(patience(), call); });
  if (reachable_ && parts.segments.is_users_memory()) {
    abandon(); // the program is about to reuse that memory
  }
  errors.rethrow();
}

void WindowState::abandon() noexcept {
  const bool is_users = parts.segments.is_users_memory();
  try {
    parts.health.mark_revoked(parts.courier.roster().rank);
    parts.ports.cancel();
    parts.quiescence.fall_quiet();
    // Memory of farside's own can wait for shutdown instead. The user's cannot be held back.
    reachable_ = !parts.quiescence.await_quiet(is_users ? Quiescence::Patience{} : patience());
  } catch (const std::exception& error) {
    warn(text("while revoking ", parts.health.title(), ": ", error.what()));
  }
  reachable_ = reachable_ && !is_users;
}

void WindowState::close() noexcept {
  if (check) {
    check->close();
  }
  if (parts.dispatcher) {
    parts.dispatcher->close();
  }
  // For a neighbour whose own free has gone wrong, and who would otherwise wait for a tick.
  parts.segments.find(parts.courier.roster().rank)->control->quiet = true;
  locks.drop_deferred();
  parts.ports.for_each([](Port& port) {
    port.targets().close();
    port.requests().close();
  });
  if (!reachable_) {
    parts.exposed.withdraw();
  }
  parts.health.close();
}

void WindowState::unmap() noexcept {
  if (reachable_) {
    return;
  }
  team::WindowFile file = std::exchange(parts.segments.file, {});
  parts.segments.backing.reset();
  if (freed_by_all_ && parts.segments.is_reusable &&
      file.mapping->size() <= max_spare_share * parts.courier.roster().node_ranks.size()) {
    parts.team->spare().keep(std::move(file));
  }
  parts.segments.neighbors_memory.clear();
}

} // namespace farside::detail
