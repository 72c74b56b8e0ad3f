#include "sync/fence.hpp"

namespace farside::sync {

void fence(detail::Ports& ports, team::Barrier& barrier) {
  detail::Port& port = ports.first();
  const detail::Health& health = port.parts().health;
  const team::Roster& roster = port.parts().courier.roster();
  health.check_usable();
  FirstError errors; // a refused operation must not keep this rank from the barrier
  // Between two ranks, the barrier's letter follows the data in its batch, and there is no third
  // rank that could leave the barrier and look before the data is there.
  const bool rides =
      roster.size() == 2 && roster.spans_nodes() && port.parts().hook.active() == nullptr;
  if (rides) {
    errors.run([&] { ports.prepare_to_follow(1 - roster.rank, "fence"); });
    errors.run([&] { port.prepare_flush(1 - roster.rank); });
  } else {
    errors.run([&] { ports.complete_all("fence"); });
  }
  errors.run([&] { barrier.pass("fence"); });
  if (rides && !port.is_calm()) {
    errors.run([&] { ports.complete_all("fence"); });
  }
  if (errors.any() && health.is_revoked()) {
    health.check_usable();
  }
  errors.rethrow();
}

} // namespace farside::sync
