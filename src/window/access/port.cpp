// Issuing: the direct and batched plans, signals and questions.

#include "window/access/port.hpp"

#include "core/invariant.hpp"
#include "window/access/encoder.hpp"

namespace farside::detail {

using transport::Stream;
using transport::Via;
using transport::wire::Status;

Port::Port(const Parts& parts, transport::Worker& worker)
    : worker_{worker}, id_{parts.courier.group()}, parts_{parts} {
  parts.fast_paths.serve(*this);
}

Port::Target& Port::target(int rank, Via via) {
  FARSIDE_ASSERT(worker_.lock.is_held());
  transport::Peer& peer = roster().peer(rank);
  const int index = via == peer.via() ? rank : ~rank;
  if (const auto found = targets_.find(index); found != targets_.end()) {
    return found->second;
  }
  Stats& stats = worker_.stats;
  Target fresh{&engine().stream(worker_, peer, via), rank, parts_.segments.limit(rank),
               via == Via::shm ? &stats.shm_batched : &stats.network_batched,
               via == Via::shm ? &stats.cma : &stats.network_native};
  return targets_.emplace(index, std::move(fresh)).first->second;
}

Port::Target& Port::target(int rank) {
  if (last_ == nullptr || last_->rank != rank) {
    last_ = &target(rank, roster().peer(rank).via());
  }
  return *last_;
}

void Port::issue(const Operation& operation, transport::Tracker* tracker, Completion completion) {
  parts_.health.check_usable();
  Transfer transfer = check(operation, parts_.segments, roster(), parts_.health);
  transfer.tracker = tracker;
  transfer.confirmed = tracker != nullptr && completion == Completion::remote;
  const int rank = transfer.rank;
  parts_.health.check_alive(rank, "an operation");

  const Segments& memory = parts_.segments;
  const Plan chosen =
      plan(transfer, {memory.path(rank), memory.flavor == Flavor::dynamic, memory.nic.has_value(),
                      engine().backend(roster().peer(rank).via())->traits(), engine().settings()});
  if (chosen != Plan::nothing) {
    // Read the epoch first: if a lock begins after our look at the hook, the plan that we go on
    // to remember is then out of date.
    const std::uint64_t epoch = parts_.fast_paths.epoch();
    if (Hook* const hook = parts_.hook.active()) {
      const bool may_keep = worker_.number == 0 && tracker == nullptr && !transfer.signalled &&
                            chosen != Plan::nic_atomic;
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
  case Plan::nic_atomic: return nic_atomic(transfer);
  default: break;
  }
  Guard guard{worker_.lock};
  Target& to = target(transfer.rank);
  if (plan == Plan::native || plan == Plan::pinned_native) [[unlikely]] {
    await(guard, to, to.after, Completion::remote, "order");
    if (plan == Plan::native ? try_native(guard, to, transfer)
                             : try_pinned_native(guard, to, transfer)) {
      return;
    }
    plan = plan_batched(transfer);
  }
  batch(guard, to, transfer, plan);
  to.planned_in = epoch;
  if (transfer.tracker != nullptr && !transfer.confirmed && !transfer.has_result()) {
    to.after.batches = to.issued.batches; // it is locally complete, which orders as a flush does
  }
  if (to.stream->route().head != nullptr) {
    engine().hand_over(worker_);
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
  const Layout* const layout = transfer.target_layout;
  const std::int64_t low = transfer.offset + (layout != nullptr ? layout->lower_bound() : 0);
  const std::size_t span =
      layout != nullptr ? static_cast<std::size_t>(layout->upper_bound() - layout->lower_bound())
                        : transfer.bytes;
  if (parts_.exposed.with_attached(static_cast<std::uint64_t>(low), span, [&](std::byte* lowest) {
        apply(transfer, displaced(lowest, -low), parts_.exposed.atomics);
      })) {
    return;
  }
  // Our own server knows how to step over gaps and how to refuse. Waiting for it keeps the order
  // with later direct operations.
  Guard guard{worker_.lock};
  Target& self = target(transfer.rank);
  batch(guard, self, transfer, plan_batched(transfer));
  await(guard, self, self.issued, Completion::remote, "an operation");
}

void Port::make_way(Guard& guard, Target& target, const char* call) {
  Stream& stream = *target.stream; // which keeps batches in order among themselves
  await(guard, target, call,
        [&] { return stream.natives().retired() >= target.after.natives && !stream.is_full(); });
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
    soil(target);
    done = encoder.add();
  }
  tally(*target.batched, transfer.bytes);
}

bool Port::repeat(transport::WordKind kind, const void* value, Address to) noexcept {
  const auto step = [&] { return extend(find_dirty(to.rank), kind, value, to); };
  if (worker_.lock.as_favorite(step)) {
    return true;
  }
  const std::scoped_lock lock{worker_.lock};
  const bool done = step();
  if (done) {
    worker_.lock.note_step();
  }
  return done;
}

void Port::order(int rank) {
  parts_.health.check_usable();
  roster().check(rank);
  full_fence();
  const Guard guard{worker_.lock};
  if (Target* const dirty = find_dirty(rank)) {
    dirty->after = dirty->issued;
    dirty->stream->order(); // which ends the open command, so the next word is planned afresh
  }
}

void Port::signal(int rank, const Signal& signal) {
  if (Hook* const hook = parts_.hook.active()) [[unlikely]] {
    hook->before_completion(rank, Completion::remote);
  }
  if (const Segment* segment = parts_.segments.find(rank); segment != nullptr && segment->mapped) {
    engine().show_order_with_server();
    transport::apply_signal(segment->signals[signal.slot], signal.op == SignalOp::add,
                            signal.value);
    return;
  }
  Guard guard{worker_.lock};
  Target& to = target(rank);
  to.after.natives = to.issued.natives;
  make_way(guard, to, "signal");
  soil(to);
  to.stream->append_signal(id_, signal);
  note_batched(to);
  to.stream->send();
  team::see_off(engine(), worker_, *to.stream, std::move(guard));
}

transport::Answer Port::ask(int rank, const Query& query, const char* call,
                            std::span<const Transfer> riders, const Query* last) {
  Guard guard{worker_.lock};
  return ask(guard, target(rank), query, call, riders, last);
}

transport::Answer Port::ask(Guard& guard, Target& target, const Query& query, const char* call,
                            std::span<const Transfer> riders, const Query* last) {
  Stream& stream = *target.stream;
  make_way(guard, target, call);
  if (!riders.empty()) {
    soil(target);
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
    await(guard, target, {.results = stream.mark().results}, Completion::local, call);
  } catch (...) { // `answer` ends here
    stream.results().forget(answer);
    throw;
  }
  if (answer.status == Status::ok) {
    for (const Transfer& rider : riders) {
      tally(*target.batched, rider.bytes);
    }
  } else if (answer.status != Status::declined) {
    const Unlocked unlocked{guard};
    parts_.health.check_usable();
    throw parts_.health.error_from({ErrorCode::revoked, "no longer serves the window"}, target.rank,
                                   call);
  }
  return answer;
}

void Port::reissue(std::span<const Transfer> riders) {
  Guard guard{worker_.lock};
  for (const Transfer& rider : riders) {
    Target& to = target(rider.rank);
    batch(guard, to, rider, Plan::command);
    to.after.batches = to.issued.batches; // an `order` or a local flush may have followed it
  }
}

void Port::tell(int rank, const Query& query) {
  Guard guard{worker_.lock};
  transport::Peer& peer = roster().peer(rank);
  Stream& stream = *persist([&] { return &engine().stream(worker_, peer, peer.via()); });
  if (stream.failure() == nullptr) {
    stream.append_call(id_, query.from(roster().rank), nullptr);
    stream.send();
    team::see_off(engine(), worker_, stream, std::move(guard));
  }
}

} // namespace farside::detail
