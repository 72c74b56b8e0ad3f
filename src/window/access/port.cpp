// Issuing: the direct and batched plans, signals and questions.

#include "window/access/port.hpp"

#include "core/invariant.hpp"
#include "window/access/parked.hpp"
#include "window/functions/caller.hpp"
#include "window/native/words.hpp"

namespace farside::detail {

using transport::Stream;
using transport::wire::Status;

Port::Port(const Parts& parts, transport::Worker& worker)
    : targets_{parts.segments, parts.courier, parts.health, worker, attention},
      id_{parts.courier.group()}, parts_{parts}, is_observed_{engine().first_worker().monitor !=
                                                              nullptr},
      flows_{parts.observers.log ? std::make_unique<Flows>() : nullptr} {
  parts.fast_paths.serve(*this);
}

Hook* Port::hook() const noexcept {
  Hook* const active = parts_.hook.active();
  return active != nullptr && !Caller::is_inside_function() ? active : nullptr;
}

Plan Port::plan_of(const Transfer& transfer) const noexcept {
  const Segments& memory = parts_.segments;
  const transport::Backend& backend = *engine().backend(roster().via(transfer.rank));
  return plan(transfer, {memory.path(transfer.rank), memory.flavor == Flavor::dynamic, memory.card,
                         backend.traits(), engine().settings()});
}

[[gnu::always_inline]] inline bool Port::try_copy(const Operation& operation) noexcept {
  const bool puts = operation.action == Action::put && operation.source != nullptr;
  if (!(puts || (operation.action == Action::get && operation.result != nullptr)) ||
      operation.bytes > longest_inlined_copy || operation.source_layout != nullptr ||
      operation.target_layout != nullptr || operation.result_layout != nullptr) {
    return false;
  }
  const auto copy = [&](const DirectSegment& segment) __attribute__((always_inline)) {
    const int rank = operation.target.rank;
    if ((operation.signal &&
         !fits(*operation.signal, parts_.exposed.signals.size(), parts_.segments.limit(rank))) ||
        roster().is_lost(rank)) {
      return false;
    }
    std::byte* const target = segment.base + operation.target.offset;
    with_usual_size(
        operation.bytes, [&](auto size) __attribute__((always_inline)) {
          std::memmove(puts ? target : operation.result, puts ? operation.source : target, size);
        });
    has_unfenced_stores |= puts;
    return true;
  };
  return access_direct(*this, operation.target.rank, operation.target.offset, operation.bytes,
                       copy);
}

void Port::issue(const Operation& operation, transport::Tracker* tracker, Completion completion) {
  if (!parts_.health.is_usable()) [[unlikely]] {
    parts_.health.check_usable(call_of(operation));
  }
  if (!try_copy(operation)) {
    issue_planned(operation, tracker, completion);
  } else if (operation.signal) {
    signal(operation.target.rank, *operation.signal);
  }
  if (tracker != nullptr && completion == Completion::remote) {
    complete_direct(); // the request may be complete already, and no flush need follow
  } else if (tracker != nullptr) {
    complete_loads();
  }
}

void Port::issue_planned(const Operation& operation, transport::Tracker* tracker,
                         Completion completion) {
  Transfer transfer = check(operation, parts_.segments, roster(), parts_.health);
  transfer.tracker = tracker;
  transfer.confirmed = tracker != nullptr && completion == Completion::remote;
  if (roster().peer(transfer.rank).is_lost()) [[unlikely]] {
    parts_.health.check_alive(transfer.rank, call_of(operation));
  }
  if (is_observed_) [[unlikely]] {
    return issue_observed(transfer, plan_of(transfer), operation.signal);
  }
  start(transfer, plan_of(transfer), operation.signal, false);
}

void Port::start(const Transfer& transfer, Plan plan, const std::optional<Signal>& signal,
                 bool is_counted) {
  if (plan != Plan::nothing) {
    // Read the epoch first: if a lock begins after our look at the hook, the plan that we go on
    // to remember is then out of date.
    std::uint64_t epoch = parts_.fast_paths.epoch();
    if (Hook* const locks = parts_.hook.active()) {
      if (Caller::is_inside_function()) {
        epoch = 0; // the program's next operation must not take its plan, and so skip the hook
      } else if (locks->before_access(transfer, worker().number == 0 &&
                                                    may_ride(transfer, parts_.segments.card))) {
        return;
      }
    }
    carry_out(transfer, plan, is_counted ? ~epoch : epoch);
  }
  if (signal && !try_park_signal(transfer, *signal)) {
    this->signal(transfer.rank, *signal);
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
  const bool is_plain_word =
      plan == Plan::word && transfer.tracker == nullptr && !transfer.signalled;
  if (plan >= Plan::native) [[unlikely]] {
    if (try_natively({targets_, guard, to}, transfer, plan, epoch)) {
      return;
    }
    plan = plan_batched(transfer);
  }
  if (!to.footprints.empty()) [[unlikely]] {
    step_around_card({targets_, guard, to}, transfer);
  }
  const std::uint64_t sent = to.stream->sent();
  if (transfer.tracker != nullptr) {
    start_batch(guard, to, transfer, plan);
  } else {
    batch(guard, to, transfer, plan);
  }
  to.planned_in = to.footprints.empty() && !to.has_parked() ? epoch : 0;
  to.planned_kind = is_plain_word ? transfer.word_kind() : transport::WordKind{};
  set_going(guard, to, sent, transfer.tracker != nullptr);
}

void Port::set_going(Guard& guard, Target& target, std::uint64_t sent, bool is_request) {
  const bool has_filled = target.stream->sent() != sent;
  if (is_request) {
    target.stream->send_if_first();
  }
  engine().entrust(worker());
  if (has_filled) {
    guard.unlock();
    engine().keep_up(worker());
  }
}

void Port::tally_direct(int rank, std::size_t bytes, std::size_t operations) const noexcept {
  if (tallies != nullptr) [[unlikely]] {
    parts_.fast_paths.tallies()->add(static_cast<std::uint32_t>(rank) - first, bytes, operations);
  }
}

void Port::apply(const Transfer& transfer, std::byte* base,
                 const AtomicDomain& atomics) const noexcept {
  apply_directly(transfer, base, atomics);
  tally_direct(transfer.rank, transfer.bytes);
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

void Port::batch(Guard& guard, Target& target, const Transfer& transfer, Plan plan) {
  Encoder encoder{*target.stream, id_, transfer, plan};
  for (bool done = false; !done; target.note_batched()) {
    make_way(guard, target, "an operation");
    targets_.soil(target);
    done = encoder.add();
  }
  tally(*target.batched, transfer.bytes);
}

void Port::start_batch(Guard& guard, Target& target, const Transfer& transfer, Plan plan) {
  if (plan == Plan::commands || target.stream->is_full()) {
    park<ParkedTransfer>(guard, target, transfer, plan);
    tally(*target.batched, transfer.bytes);
    return;
  }
  batch(guard, target, transfer, plan);
  if (transfer.completes_in_batch()) {
    target.after.batches = target.issued.batches;
  }
}

bool Port::try_park_signal(const Transfer& transfer, const Signal& signal) {
  // Without the thread it might never leave, and a card's must not be mixed with a CPU's.
  if (transfer.tracker == nullptr || signal.offset || !engine().has_progress_thread() ||
      parts_.segments.card.synchronizes()) {
    return false;
  }
  Guard guard{worker().lock};
  Target* const to = targets_.find_dirty(transfer.rank);
  if (to == nullptr || !to->has_parked()) {
    return false;
  }
  to->after.natives = to->issued.natives;
  park<ParkedSignal>(guard, *to, transfer, signal);
  engine().entrust(worker());
  return true;
}

bool Port::repeat(transport::WordKind kind, int rank, const transport::WordAccess& word) {
  if (is_observed_) [[unlikely]] {
    return repeat_observed(kind, rank, word);
  }
  BiasedLock& lock = worker().lock;
  if (lock.as_favorite([&] {
        return extend(targets_.find_dirty(rank), kind, word, parts_.fast_paths.epoch());
      })) {
    return true;
  }
  const Guard guard{lock};
  Target* const known = targets_.find(rank);
  if (known != nullptr && known->dirty_index == Target::clean) {
    return begin_again(*known, kind, word);
  }
  const bool extended = extend(known, kind, word, parts_.fast_paths.epoch());
  if (extended) {
    lock.note_step();
  }
  return extended;
}

bool Port::begin_again(Target& to, transport::WordKind kind, const transport::WordAccess& word) {
  Stream& stream = *to.stream;
  if (kind != to.planned_kind || kind.bytes == 0 || to.planned_in != parts_.fast_paths.epoch() ||
      word.offset >= to.size || kind.bytes > to.size - word.offset || has_card() ||
      parts_.hook.active() != nullptr || parts_.health.is_revoked() || stream.is_full() ||
      stream.failure() != nullptr || stream.peer().is_lost()) {
    return false;
  }
  const Transfer transfer{{.action = kind.action,
                           .target = {to.rank, word.offset},
                           .bytes = kind.bytes,
                           .source = word.source,
                           .result = word.result,
                           .expected = word.expected,
                           .type = kind.type,
                           .op = kind.op}};
  targets_.soil(to); // being clean, it has nothing that the word must wait for
  Encoder{stream, id_, transfer, Plan::word}.add();
  to.note_batched();
  tally(*to.batched, kind.bytes);
  engine().entrust(worker());
  return true;
}

void Port::order(int rank) {
  parts_.health.check_usable("order");
  parts_.health.check_rank(rank, "order");
  full_fence();
  const Guard guard{worker().lock};
  if (Target* const dirty = targets_.find_dirty(rank)) {
    dirty->order();
  }
}

void Port::order_all() {
  parts_.health.check_usable("order_writes");
  order_direct_writes();
  const Guard guard{worker().lock};
  targets_.order_all();
}

void Port::signal_element(Address element, const Signal& signal) {
  const Op op = signal.op == SignalOp::add ? Op::sum : Op::replace;
  const auto update = [&](const DirectSegment& segment) {
    return try_fetch<std::uint64_t>(*segment.locked, segment.base + element.offset, op,
                                    &signal.value, nullptr);
  };
  engine().show_order_with_server();
  if (access_direct(*this, element.rank, element.offset, sizeof signal.value, update)) {
    return;
  }
  order(element.rank);
  issue_planned({.action = Action::accumulate,
                 .target = element,
                 .bytes = sizeof signal.value,
                 .source = &signal.value,
                 .type = ElementType::uint64,
                 .op = op},
                nullptr, Completion::local);
  Guard guard{worker().lock};
  if (Target* const to = targets_.find_dirty(element.rank)) {
    to->stream->send();
    team::see_off(engine(), worker(), *to->stream, std::move(guard));
  }
}

void Port::signal(int rank, const Signal& signal) {
  if (Hook* const locks = hook()) [[unlikely]] {
    locks->before_completion(rank, Completion::remote);
  }
  if (signal.offset) {
    return signal_element({rank, *signal.offset}, signal);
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
    targets_.await_parked(guard, to, "signal");
    return send_signal({targets_, guard, to}, signal);
  }
  to.after.natives = to.issued.natives;
  make_way(guard, to, "signal");
  targets_.soil(to);
  to.stream->append_signal(id_, signal);
  to.note_batched();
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
      target.note_batched();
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
    targets_.fail_for(guard, {ErrorCode::revoked, "no longer serves the window", answer.revoker},
                      target.rank, call);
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
