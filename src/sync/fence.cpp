#include "sync/fence.hpp"

#include "team/collectives/consensus.hpp"
#include "window/functions/caller.hpp"

namespace farside::sync {

namespace {

[[gnu::noinline]] bool meet_after_functions(detail::Ports& ports, team::Barrier& barrier,
                                            const char* call, FirstError& errors) {
  const detail::Port::Parts& parts = ports.first().parts();
  team::Relay relay{parts.courier};
  if (!errors.run([&] { barrier.pass(call); })) {
    return false;
  }
  // Each rank looks at a moment when all its functions' calls have run. If none has made a call
  // between its last two looks, then nothing was left when the exchange between those took place.
  for (bool again = true; again;) {
    bool has_spawned = false;
    errors.run([&] { has_spawned = parts.caller->await_offspring(call); });
    errors.run([&] { ports.complete_all(call); });
    if (const int lost = errors.lost_rank(); lost != no_rank) {
      parts.courier.report_loss(lost);
    }
    if (!errors.run([&] { again = team::holds_anywhere(relay, has_spawned, call); })) {
      return false;
    }
  }
  return true;
}

} // namespace

bool meet(detail::Ports& ports, team::Barrier& barrier, const char* call, FirstError& errors) {
  // Data may have been dropped or lost, so the others must not pass as if it had arrived.
  if (const detail::Health& health = ports.first().parts().health; health.is_revoked())
      [[unlikely]] {
    return errors.run([&] { health.check_usable(); });
  }
  if (const int lost = errors.lost_rank(); lost != no_rank) [[unlikely]] {
    barrier.break_for(lost);
  }
  return ports.first().parts().caller == nullptr
             ? errors.run([&] { barrier.pass(call); })
             : meet_after_functions(ports, barrier, call, errors);
}

void fence(detail::Ports& ports, team::Barrier& barrier) {
  detail::Port& port = ports.first();
  const detail::Health& health = port.parts().health;
  const team::Roster& roster = port.parts().courier.roster();
  health.check_usable("fence");
  FirstError errors; // a refused operation must not keep this rank from the barrier
  // Between two ranks, the barrier's letter follows the data in its batch, and there is no third
  // rank that could leave the barrier and look before the data is there.
  const bool rides = roster.size() == 2 && roster.spans_nodes() &&
                     port.parts().hook.active() == nullptr && port.parts().caller == nullptr;
  if (rides) {
    errors.run([&] { ports.prepare_to_follow(1 - roster.rank, "fence"); });
    errors.run([&] { port.prepare_flush(1 - roster.rank); });
  } else {
    errors.run([&] { ports.complete_all("fence"); });
  }
  meet(ports, barrier, "fence", errors);
  if (rides) {
    errors.run([&] { ports.complete_all("fence"); });
  }
  if (errors.any() && health.is_revoked()) {
    health.check_usable("fence");
  }
  errors.rethrow();
}

} // namespace farside::sync
