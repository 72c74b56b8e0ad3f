#include "check/reporter.hpp"

#include "check/variables.hpp"

namespace farside::check {
namespace {

std::string with_article(Action action) {
  return text(action == Action::accumulate ? "an " : "a ", detail::name_of(action));
}

} // namespace

std::string Reporter::name_of(int rank) const {
  return text(parts_.health.vocabulary.dialect() == Dialect::openshmem ? "PE " : "rank ", rank);
}

const char* Reporter::completion() const noexcept {
  return parts_.health.vocabulary.dialect() == Dialect::openshmem ? "shmem_quiet" : "flush";
}

std::string Reporter::describe(const Access& access) const {
  return text(access.is_atomic() && !access.writes ? "an atomic read" : with_article(access.action),
              " by ", name_of(access.rank));
}

Reporter::Place Reporter::place_of(std::int64_t offset, int rank) const {
  const auto at = static_cast<std::uint64_t>(offset);
  Place place{parts_.health.title(),
              text(parts_.health.title(), " at ", parts_.health.vocabulary.place_and_offset(at))};
  for (const GlobalPages& pages : parts_.segments.globals) {
    if (at - pages.offset >= pages.memory.size()) {
      continue;
    }
    if (const std::optional<Variable> variable = variable_at(&pages.memory[at - pages.offset])) {
      place.whole = variable->name;
      place.exact += text(" (byte ", variable->byte, " of the variable '", variable->name, "')");
    }
  }
  place.exact += text(" of ", name_of(rank));
  return place;
}

void Reporter::misuse(const detail::Transfer& transfer, Misuse misuse) const {
  const auto say = [&](const char* deed) {
    const Place place = place_of(transfer.offset, transfer.rank);
    const std::string what = text(deed, with_article(transfer.action));
    findings_.report(place.whole + what, text(name_of(parts_.courier.roster().rank), what,
                                              " before it was complete: on ", place.exact,
                                              "; is a ", completion(), " missing?"));
  };
  if (misuse.changed_source) {
    say(" changed the source of ");
  }
  if (misuse.touched_result) {
    say(" read or wrote the result of ");
  }
}

void Reporter::conflict(const Access& earlier, const Access& later) const {
  const Place place = place_of(std::max(earlier.begin, later.begin), parts_.courier.roster().rank);
  const bool in_turn = earlier.rank <= later.rank;
  const std::string both =
      text(describe(in_turn ? earlier : later), " and ", describe(in_turn ? later : earlier));
  const std::string lack =
      earlier.rank == later.rank ? text("with no ", completion(), " between them")
      : earlier.is_open && earlier.issued.phase < later.issued.phase
          ? text("and ", name_of(earlier.rank), " has not completed its own; is a ", completion(),
                 " missing?")
          : text("with no synchronisation between them");
  findings_.report(place.whole + both,
                   text("conflicting accesses to ", place.exact, ": ", both, ", ", lack));
}

void Reporter::early_load(const Access& put) const {
  const int rank = parts_.courier.roster().rank;
  const Place place = place_of(put.begin, rank);
  findings_.report(place.whole + describe(put),
                   text("conflicting accesses to ", place.exact, ": ", describe(put),
                        " and a load or store by ", name_of(rank),
                        ", before the put was complete; is a ", completion(), " missing?"));
}

} // namespace farside::check
