// Issuing lists. Each rank's share is planned once, as its first element would be.

#include "window/access/parked.hpp"
#include "window/access/port.hpp"
#include "window/lists/sorted_list.hpp"

namespace farside::detail {
namespace {

/// A list is sorted and sent in stretches, so that it needs little memory and the targets work
/// meanwhile. They are long enough to give each rank a message that is worth sending.
std::size_t stretch_for(const team::Roster& roster) noexcept {
  return std::clamp<std::size_t>(512 * roster.count(), 8192, std::size_t{1} << 20);
}

} // namespace

void Port::issue_list(const ListOperation& operation) {
  parts_.health.check_usable(name_of(operation.action));
  const LocationList& list = operation.targets;
  const ListCheck check{name_of(operation.action), parts_.segments, roster(), parts_.health};
  check.buffers(operation);
  check.locations(list, operation.element_bytes);

  const auto issue_all = [&](const SortedList& sorted) {
    for (const SortedList::Share& share : sorted.shares()) {
      issue_share(operation, share.rank, sorted.elements(share, operation), nullptr,
                  Completion::local);
    }
  };
  if (const auto* const prepared = prepared_form(list)) {
    return issue_all(**prepared);
  }
  SortedList stretch{operation.element_bytes};
  for (std::size_t done = 0; done != list.size(); done += stretch.size()) {
    stretch.sort(list, done, std::min(list.size() - done, stretch_for(roster())), roster());
    issue_all(stretch);
  }
}

void Port::issue_share(const ListOperation& operation, int rank, const Scattered& elements,
                       transport::Tracker* tracker, Completion completion) {
  parts_.health.check_usable();
  parts_.health.check_alive(rank, name_of(operation.action));
  Transfer lead = element_of(Transfer{{.action = operation.action,
                                       .target = {rank, 0},
                                       .bytes = elements.size,
                                       .type = operation.type,
                                       .op = operation.op}},
                             elements, 0);
  lead.tracker = tracker;
  lead.confirmed = tracker != nullptr && completion == Completion::remote;
  const Plan plan = plan_of(lead);
  if (plan == Plan::nothing) {
    return;
  }
  is_observed_ ? issue_share_observed(lead, plan, elements) : start_share(lead, plan, elements);
}

void Port::start_share(const Transfer& lead, Plan plan, const Scattered& elements) {
  const int rank = lead.rank;
  if (Hook* const locks = hook()) {
    locks->before_access(lead, false);
  }

  if (plan == Plan::direct) {
    const Segment& segment = *parts_.segments.find(rank);
    segment.atomics.scatter(lead.action, segment.memory.data(), elements, lead.type, lead.op, true);
    tally_direct(rank, elements.size, elements.count);
  } else if (is_batched_share(plan, elements)) {
    batch_share(lead, elements);
  } else {
    for (std::size_t i = 0; i != elements.count; ++i) {
      carry_out(element_of(lead, elements, i), plan, 0);
    }
  }
}

void Port::batch_share(const Transfer& lead, const Scattered& elements) {
  Guard guard{worker().lock};
  Target& to = targets_.of(lead.rank);
  if (!to.footprints.empty()) [[unlikely]] {
    const Line line{targets_, guard, to};
    line.await_natives(to.posted);
    to.footprints.prune(line.natives().retired());
  }
  const std::uint64_t sent = to.stream->sent();
  if (lead.tracker != nullptr) {
    park<ParkedShare>(guard, to, lead, elements);
  } else {
    for (Scattered rest = elements; rest.count != 0; to.note_batched()) {
      make_way(guard, to, "an operation");
      targets_.soil(to);
      rest.skip(to.stream->append_words(id_, lead.word_kind(), rest, nullptr, false, to.size));
    }
  }
  tally(*to.batched, elements.size, elements.count);
  set_going(guard, to, sent, lead.tracker != nullptr);
}

} // namespace farside::detail
