// Issuing: the direct and batched plans, signals and questions.

#include "window/access/port.hpp"

#include "core/invariant.hpp"
#include "window/access/encoder.hpp"
#include "window/native/words.hpp"

namespace farside::detail {

using transport::Stream;
using transport::wire::Status;

Port::Port(const Parts& parts, transport::Worker& worker)
    : targets_{parts.segments, parts.courier, parts.health, worker, attention},
      id_{parts.courier.group()}, parts_{parts} {
  parts.fast_paths.serve(*this);
}

inline Plan Port::plan_of(const Transfer& transfer) const noexcept {
  const Segments& memory = parts_.segments;
  const transport::Backend& backend = *engine().backend(roster().peer(transfer.rank).via());
  return plan(transfer, {memory.path(transfer.rank), memory.flavor == Flavor::dynamic, memory.card,
                         backend.traits(), engine().settings()});
}

void Port::issue(const Operation& operation, transport::Tracker* tracker, Completion completion) {
  parts_.health.check_usable();
  Transfer transfer = check(operation, parts_.segments, roster(), parts_.health);
  transfer.tracker = tracker;
  transfer.confirmed = tracker != nullptr && completion == Completion::remote;
  const int rank = transfer.rank;
  parts_.health.check_alive(rank, "an operation");

  const Plan chosen = plan_of(transfer);
  if (chosen != Plan::nothing) {
    // Read the epoch first: if a lock begins after our look at the hook, the plan that we go on
    // to remember is then out of date.
    const std::uint64_t epoch = parts_.fast_paths.epoch();
    if (Hook* const hook = parts_.hook.active()) {
      const bool may_keep = worker().number == 0 && may_ride(transfer, parts_.segments.card);
      if (hook->before_access(transfer, may_keep)) {
        return;
      }
    }
    carry_out(transfer, chosen, epoch);
  }
  if (operation.signal) {
    signal(rank, *operation.signal);
  }
  if (transfer.confirmed) {
    complete_direct(); // the request may be complete already, and no flush need follow
  }
}

void Port::carry_out(const Transfer& transfer, Plan plan, std::uint64_t epoch) {
  switch (plan) {
  case Plan::direct: {
    const Segment& segment = *parts_.segments.find(transfer.rank);
    return apply(transfer, segment.memory.data(), segment.atomics);
  }
  case Plan::own_region: return access_own_region(transfer);
  case Plan::card:
  case Plan::staged:
    if (parts_.segments.find(transfer.rank) != nullptr) {
      const auto start = [&](const Line& line) { try_natively(line, transfer, plan, 0); };
      return through_own_card(transfer.rank, std::cref(start)); // which allocates nothing
    }
    break;
  default: break;
  }
  Guard guard{worker().lock};
  Target& to = targets_.of(transfer.rank);
  if (plan >= Plan::native) [[unlikely]] {
    if (try_natively({targets_, guard, to}, transfer, plan, epoch)) {
      return;
    }
    plan = plan_batched(transfer);
  }
  if (!to.footprints.empty()) [[unlikely]] {
    step_around_card({targets_, guard, to}, transfer);
  }
  batch(guard, to, transfer, plan);
  to.planned_in = to.footprints.empty() ? epoch : 0;
  if (transfer.tracker != nullptr && !transfer.confirmed && !transfer.has_result()) {
    to.after.batches = to.issued.batches; // it is locally complete, which orders as a flush does
  }
  if (to.stream->route().head != nullptr) {
    engine().hand_over(worker());
  }
}

void Port::apply(const Transfer& transfer, std::byte* base,
                 const AtomicDomain& atomics) const noexcept {
  apply_directly(transfer, base, atomics);
  if (DirectCount* const counted = parts_.direct_count) [[unlikely]] {
    counted->operations.fetch_add(1, std::memory_order_relaxed);
    counted->bytes.fetch_add(transfer.bytes, std::memory_order_relaxed);
  }
}

void Port::access_own_region(const Transfer& transfer) {
  const std::int64_t low = transfer.low();
  const auto span = static_cast<std::size_t>(transfer.high() - low);
  if (parts_.exposed.with_attached(static_cast<std::uint64_t>(low), span, [&](std::byte* lowest) {
        apply(transfer, displaced(lowest, -low), parts_.exposed.atomics);
      })) {
    return;
  }
  // Our own server knows how to step over gaps and how to refuse. Waiting for it keeps the order
  // with later direct operations.
  Guard guard{worker().lock};
  Target& self = targets_.of(transfer.rank);
  batch(guard, self, transfer, plan_batched(transfer));
  targets_.await(guard, self, self.issued, Completion::remote, "an operation");
}

void Port::make_way(Guard& guard, Target& target, const char* call) {
  Stream& stream = *target.stream; // which keeps batches in order among themselves
  targets_.await(guard, target, call, [&] {
    return stream.natives().retired() >= target.after.natives && !stream.is_full();
  });
}

void Port::note_batched(Target& target) noexcept {
  const transport::Mark now = target.stream->mark();
  target.issued.batches = now.batches;
  target.issued.results = now.results;
}

void Port::batch(Guard& guard, Target& target, const Transfer& transfer, Plan plan) {
  Encoder encoder{*target.stream, id_, transfer, plan};
  for (bool done = false; !done; note_batched(target)) {
    make_way(guard, target, "an operation");
    targets_.soil(target);
    done = encoder.add();
  }
  tally(*target.batched, transfer.bytes);
}

bool Port::repeat(transport::WordKind kind, const void* value, Address to) noexcept {
  const auto step = [&] { return extend(targets_.find_dirty(to.rank), kind, value, to); };
  if (worker().lock.as_favorite(step)) {
    return true;
  }
  const std::scoped_lock lock{worker().lock};
  const bool done = step();
  if (done) {
    worker().lock.note_step();
  }
  return done;
}

void Port::order(int rank) {
  parts_.health.check_usable();
  roster().check(rank);
  full_fence();
  const Guard guard{worker().lock};
  if (Target* const dirty = targets_.find_dirty(rank)) {
    dirty->after = dirty->issued;
    dirty->stream->order(); // which ends the open command, so the next word is planned afresh
  }
}

void Port::signal(int rank, const Signal& signal) {
  if (Hook* const hook = parts_.hook.active()) [[unlikely]] {
    hook->before_completion(rank, Completion::remote);
  }
  const Segment* const segment = parts_.segments.find(rank);
  const CardUse& card = parts_.segments.card;
  const bool by_card = card.synchronizes() && (segment == nullptr || !segment->mapped ||
                                               card.offload != Offload::coherent_atomics);
  if (by_card && segment != nullptr) {
    return through_own_card(rank, [&](const Line& line) { send_signal(line, signal); });
  }
  if (segment != nullptr && segment->mapped) {
    engine().show_order_with_server();
    transport::apply_signal(segment->signals[signal.slot], signal.op == SignalOp::add,
                            signal.value);
    return;
  }
  Guard guard{worker().lock};
  Target& to = targets_.of(rank);
  if (by_card) {
    return send_signal({targets_, guard, to}, signal);
  }
  to.after.natives = to.issued.natives;
  make_way(guard, to, "signal");
  targets_.soil(to);
  to.stream->append_signal(id_, signal);
  note_batched(to);
  to.stream->send();
  team::see_off(engine(), worker(), *to.stream, std::move(guard));
}

transport::Answer Port::ask(int rank, const Query& query, const char* call,
                            std::span<const Transfer> riders, const Query* last) {
  Guard guard{worker().lock};
  return ask(guard, targets_.of(rank), query, call, riders, last);
}

transport::Answer Port::ask(Guard& guard, Target& target, const Query& query, const char* call,
                            std::span<const Transfer> riders, const Query* last) {
  Stream& stream = *target.stream;
  for (const Transfer& rider : riders) {
    if (!target.footprints.empty()) [[unlikely]] {
      step_around_card({targets_, guard, target}, rider);
    }
  }
  make_way(guard, target, call);
  if (!riders.empty()) {
    targets_.soil(target);
  }
  transport::Answer answer;
  stream.make_room(rider_room + 3 * rider_overhead, true, true);
  stream.append_call(id_, query.from(roster().rank), &answer);
  const std::uint64_t batch = stream.mark().batches;
  try {
    for (const Transfer& rider : riders) {
      Encoder{stream, id_, rider, Plan::command}.add();
      note_batched(target);
    }
    if (last != nullptr) {
      stream.append_call(id_, last->from(roster().rank), nullptr);
    }
    FARSIDE_ASSERT(stream.mark().batches == batch);
    stream.send(); // nothing else may share the batch from here on, or it would be skipped too
    targets_.await(guard, target, {.results = stream.mark().results}, Completion::local, call);
  } catch (...) { // `answer` ends here
    stream.results().forget(answer);
    throw;
  }
  if (answer.status == Status::ok) {
    for (const Transfer& rider : riders) {
      tally(*target.batched, rider.bytes);
    }
  } else if (answer.status != Status::declined) {
    const Targets::Unlocked unlocked{guard};
    parts_.health.check_usable();
    throw parts_.health.error_from({ErrorCode::revoked, "no longer serves the window"}, target.rank,
                                   call);
  }
  return answer;
}

void Port::reissue(std::span<const Transfer> riders) {
  for (const Transfer& rider : riders) {
    carry_out(rider, plan_of(rider), 0);
    order(rider.rank); // that, or a local flush, may have followed it
  }
}

void Port::tell(int rank, const Query& query) {
  Guard guard{worker().lock};
  transport::Peer& peer = roster().peer(rank);
  Stream& stream = *persist([&] { return &engine().stream(worker(), peer, peer.via()); });
  if (stream.failure() == nullptr) {
    stream.append_call(id_, query.from(roster().rank), nullptr);
    stream.send();
    team::see_off(engine(), worker(), stream, std::move(guard));
  }
}

} // namespace farside::detail
