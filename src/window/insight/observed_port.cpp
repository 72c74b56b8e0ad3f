// What a port does while its window is profiled or checked. Its usual ways come here after one
// test.

#include "team/insight/stopwatch.hpp"
#include "window/access/port.hpp"
#include "window/functions/caller.hpp"

namespace farside::detail {
namespace {

using profile::CallKind;
using team::Stopwatch;

/// Small operations leave in batches of about this size, whatever the back end could take.
constexpr std::size_t usual_batch = std::size_t{32} << 10;

Stopwatch::From timing_of(std::size_t bytes) noexcept {
  return bytes >= usual_batch ? Stopwatch::From::now : Stopwatch::From::first_wait;
}

} // namespace

bool Inspector::sees_this_thread() noexcept { return !Caller::is_inside_function(); }

void Port::count_sent(const Target* to, int rank, Action action, std::size_t each,
                      std::size_t operations) noexcept {
  if (to != nullptr) {
    const Flows::Batch batch{to->issued.batches,
                             std::min(to->stream->lane().max_message(), usual_batch)};
    flows_->add(rank, each, operations, &batch);
  } else {
    flows_->add(rank, each, operations, nullptr);
  }
  Stopwatch::note_sent(action, each, operations);
}

void Port::count_planned(const Transfer& transfer, Plan plan, std::size_t operations) noexcept {
  if (flows_ == nullptr || plan <= Plan::own_region) {
    return;
  }
  const Guard guard{worker().lock};
  const Target* const to = targets_.find(transfer.rank);
  const bool is_batched =
      to != nullptr &&
      (plan <= Plan::commands || (plan == Plan::lone && to->stream->is_open(to->issued.batches)));
  count_sent(is_batched ? to : nullptr, transfer.rank, transfer.action, transfer.bytes, operations);
}

void Port::count_calls(int rank, std::size_t bundle, std::size_t calls, std::size_t room) noexcept {
  if (flows_ != nullptr) {
    const Flows::Batch batch{~flows_->batches.count, room}; // no stream gets to that number
    flows_->add(rank, bundle / calls, calls, &batch);
  }
}

bool Port::repeat_observed(transport::WordKind kind, int rank, const transport::WordAccess& word) {
  return parts_.observers.inspector == nullptr && worker().lock.run([&] {
    Target* const to = targets_.find_dirty(rank);
    if (!extend(to, kind, word, ~parts_.fast_paths.epoch())) {
      return false;
    }
    count_sent(to, rank, kind.action, kind.bytes, 1);
    return true;
  });
}

void Port::issue_observed(const Transfer& transfer, Plan plan,
                          const std::optional<Signal>& signal) {
  const Stopwatch watch{parts_.observers.log.get(), CallKind::issue, timing_of(transfer.bytes)};
  if (Inspector* const checking = inspector()) {
    if (plan != Plan::nothing) {
      if (Hook* const locks = hook()) {
        locks->before_access(transfer, false);
      }
      checking->hold(*this, transfer, Inspector::Source::by_its_size);
    }
    if (signal) {
      checking->before_signal(*this, transfer.rank);
      this->signal(transfer.rank, *signal);
      checking->complete(*this, transfer.rank, Completion::remote); // if that was an atomic
    }
  } else {
    start(transfer, plan, signal, true);
  }
  count_planned(transfer, plan, 1);
}

void Port::issue_share_observed(const Transfer& lead, Plan plan, const Scattered& elements) {
  const Stopwatch watch{parts_.observers.log.get(), CallKind::issue,
                        plan == Plan::direct ? Stopwatch::From::first_wait
                                             : timing_of(elements.count * elements.size)};
  if (Inspector* const checking = inspector()) {
    if (Hook* const locks = hook()) {
      locks->before_access(lead, false);
    }
    for (std::size_t index = 0; index != elements.count; ++index) {
      checking->hold(*this, element_of(lead, elements, index),
                     elements.operand_stride != 0 ? Inspector::Source::lent
                                                  : Inspector::Source::copied);
    }
  } else {
    start_share(lead, plan, elements);
  }
  count_planned(lead, is_batched_share(plan, elements) ? Plan::word : plan, elements.count);
}

void Port::flush_observed(int rank, Completion completion) {
  const Stopwatch watch{parts_.observers.log.get(), CallKind::flush};
  if (Inspector* const checking = inspector()) {
    checking->complete(*this, rank, completion);
  }
  rank == any_rank ? finish_all(completion) : finish(rank, completion);
}

} // namespace farside::detail
