// Issuing: the plans that the back end carries out itself.

#include "core/first_error.hpp"
#include "window/access/port.hpp"
#include "window/native/atomics.hpp"
#include "window/native/staged.hpp"
#include "window/native/transfers.hpp"

namespace farside::detail {
namespace {

/// A long run never waits, and so has to look now and then for what has come back.
void count_and_poll(const Line& line) {
  constexpr std::uint64_t operations_per_poll = 8;
  if (++line.target.run > lone_operations && line.target.run % operations_per_poll == 0) {
    const Targets::Unlocked unlocked{line.guard};
    line.targets.engine().progress(line.targets.worker());
  }
}

} // namespace

bool Port::is_lone(const Line& line, const Transfer& transfer) {
  Target& to = line.target;
  const auto has_answered = [&](std::uint64_t batch) {
    return line.stream().has_reached({.batches = batch}, Completion::remote);
  };
  // Behind a batch, the flush needs the target's CPU in any case.
  if (to.has_parked() || !has_answered(to.issued.batches) ||
      (transfer.is_atomic() &&
       !card_can_apply(*engine().backend(transport::Via::network), transfer))) {
    return false;
  }
  if (transfer.tracker != nullptr) {
    return true;
  }
  if (to.run < lone_operations) {
    ++to.run;
    return true;
  }
  // A batch cannot be called back, so the run stays with the card until the target has answered.
  // No flush waits for that answer.
  if (to.run == lone_operations && has_answered(to.probe)) {
    to.probe = line.stream().probe();
  }
  if (has_answered(to.probe)) {
    return false;
  }
  count_and_poll(line);
  return true;
}

void Port::step_around_card(const Line& line, const Transfer& transfer) {
  Target& to = line.target;
  line.await_natives(to.footprints.obstacle(transfer));
  count_and_poll(line); // a run can remember its plan only once they have all finished
  to.footprints.prune(line.natives().retired());
}

bool Port::try_natively(const Line& line, const Transfer& transfer, Plan plan,
                        std::uint64_t epoch) {
  Target& to = line.target;
  if (plan == Plan::lone && !is_lone(line, transfer)) {
    return false;
  }
  // An emulated read gains too little to make the first contact, at which only batches outlast an
  // outage.
  if (const Settings& settings = engine().settings();
      plan == Plan::native && settings.transfer == TransferMode::automatic &&
      settings.native_threshold == 0 &&
      to.stream->lane().traits().native_threshold == transport::Traits::never &&
      !to.stream->has_reached({.batches = 1}, Completion::remote)) {
    return false;
  }
  const bool dynamic = parts_.segments.flavor == Flavor::dynamic;
  transport::RemoteKey* const key = dynamic ? nullptr : line.segment_key(); // which may wait
  if (to.after_parked) {
    targets_.await_parked(line.guard, to, "order");
  }
  targets_.await(line.guard, to, to.after, Completion::remote, "order");
  to.footprints.prune(line.natives().retired());
  if (!to.footprints.empty()) {
    line.await_natives(to.footprints.obstacle(transfer));
  }
  if (plan == Plan::pinned_native) {
    return try_pinned(line, transfer);
  }

  Destination destination{line, key};
  if (dynamic && !find_regions(line, transfer, destination)) {
    if (parts_.segments.card.served) {
      return false; // the batch will tell
    }
    targets_.soil(to);
    line.stream().results().refuse(
        {id_, static_cast<std::uint64_t>(transfer.offset), transfer.bytes}, transfer.tracker);
    return true;
  }
  if (!dynamic && key == nullptr) {
    return false;
  }
  if (plan == Plan::native) {
    start_transfer(line, destination, transfer, Purpose::borrowing);
  } else {
    start_by_card(line, destination, transfer, plan);
    if (!dynamic && !transfer.is_atomic()) {
      to.endpoint = &line.at(*key, 0).endpoint;
      to.lone_in = to.has_parked() ? 0 : epoch;
    }
  }
  return true;
}

void Port::start_by_card(const Line& line, const Destination& destination, const Transfer& transfer,
                         Plan plan) {
  const Atomicity atomicity = parts_.segments.card.atomicity;
  if (transfer.is_atomic() && atomicity == Atomicity::declared && !is_aligned(transfer)) {
    fail(ErrorCode::unsupported, parts_.health.title(),
         " uses the NIC's atomics, which need aligned elements, and those at offset ",
         transfer.offset, " lie at no multiple of ", transfer.element());
  }
  const bool is_copied = !transfer.has_result() && transfer.bytes <= copied_source_bytes;
  if (plan == Plan::staged ||
      (transfer.is_atomic() && atomicity == Atomicity::card_words &&
       !card_can_apply(*engine().backend(transport::Via::network), transfer))) {
    stage(line, destination, transfer);
    tally(transfer.is_atomic() ? worker().stats.network_atomic : *line.target.native,
          transfer.bytes);
  } else if (transfer.is_atomic()) {
    // Unordered atomics pass each other's footprints, so there a local flush has to wait.
    start_atomics(line, destination, transfer,
                  is_copied && parts_.segments.ordered ? Purpose::copied : Purpose::borrowing);
    line.leave_footprint(transfer);
    tally(worker().stats.network_atomic, transfer.bytes);
  } else {
    start_transfer(line, destination, transfer, is_copied ? Purpose::copied : Purpose::borrowing);
    if (is_copied) {
      line.leave_footprint(transfer);
    }
  }
}

void Port::through_own_card(int rank, const std::function<void(const Line&)>& use) {
  const auto leaving_refusals_to_flush = [this](auto complete_some) {
    try {
      complete_some();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::out_of_range) {
        throw;
      }
      parts_.health.keep(error);
    }
  };
  if (parts_.segments.path(rank) == Path::shm) { // another stream has the rest
    leaving_refusals_to_flush([&] { complete(rank, Completion::remote, "an operation"); });
  }
  full_fence();
  engine().show_order_with_server();
  Guard guard{worker().lock};
  const Line line{targets_, guard, targets_.by_card(rank)};
  use(line);
  const transport::Mark reached = line.target.issued;
  line.await_natives(reached.natives);
  leaving_refusals_to_flush(
      [&] { targets_.conclude(guard, line.target, reached, "an operation"); });
}

bool Port::try_pinned(const Line& line, const Transfer& transfer) {
  const auto ask_owner = [&](Question question, std::uint64_t offset) {
    return ask(line.guard, line.target, {question, offset, transfer.bytes}, "an operation");
  };
  const transport::Answer pinned =
      ask_owner(Question::pin, static_cast<std::uint64_t>(transfer.offset));
  if (pinned.text.empty()) { // it spans regions, or is out of range: the batch will tell
    return false;
  }
  ByteReader in{pinned.text};
  const auto region = in.value<std::uint64_t>();
  std::unique_ptr<transport::RemoteKey> key;
  FirstError errors;
  errors.run([&] {
    if ((key = line.stream().unpack_key(in.bytes()))) {
      start_transfer(line, {line, key.get(), region}, transfer, Purpose::borrowing);
    }
  });
  errors.run([&] { line.await_natives(line.target.posted); });
  const bool done = key != nullptr;
  line.stream().dispose(std::move(key));
  errors.run([&] { ask_owner(Question::unpin, region); });
  errors.rethrow();
  return done;
}

bool Port::find_regions(const Line& line, const Transfer& transfer, Destination& destination) {
  std::unique_ptr<Target::Regions>& regions = line.target.regions;
  if (!regions) {
    regions = std::make_unique<Target::Regions>(line.stream());
  }
  return destination.cover(transfer, [&](std::uint64_t offset) {
    return parts_.segments.card.served ? lease(line, regions->known, offset)
                                       : regions->directory.find(line, regions->known, offset);
  });
}

KnownRegions::Entry Port::lease(const Line& line, KnownRegions& known, std::uint64_t offset) {
  KnownRegions::Entry region = known.find(offset);
  if (region) {
    return region;
  }
  ++known.asking; // a recall may overtake the answer
  FirstError errors;
  errors.run([&] {
    const Bytes answer =
        ask(line.guard, line.target, {Question::lease, offset}, "an operation").text;
    if (!answer.empty()) {
      ByteReader in{answer};
      region = known.add({in.value<std::uint64_t>(), in.value<std::uint64_t>(),
                          line.stream().unpack_key(in.bytes())});
    }
  });
  --known.asking;
  errors.rethrow();
  return region;
}

bool Port::give_back(int rank, std::uint64_t region) {
  // The other workers' locks come before the first's, so we may only try for them.
  Guard guard{worker().lock, std::defer_lock};
  if (worker().number != 0 && !guard.try_lock()) {
    return false;
  }
  const Target* const target = targets_.find(rank);
  if (target == nullptr || !target->regions) {
    return true;
  }
  KnownRegions& known = target->regions->known;
  known.drop(region, 1);
  return known.asking == 0 && !known.is_in_use(region);
}

} // namespace farside::detail
