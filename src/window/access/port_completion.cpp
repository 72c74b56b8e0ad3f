// Completing: the flushes.

#include "core/first_error.hpp"
#include "window/access/port.hpp"
#include "window/functions/caller.hpp"

#include <array>
#include <memory_resource>

namespace farside::detail {
namespace {

using transport::Mark;

const char* name_of_flush(Completion completion) noexcept {
  return completion == Completion::remote ? "flush" : "flush_local";
}

} // namespace

void Port::await_functions(int rank, const char* call) const {
  if (parts_.caller != nullptr) [[unlikely]] {
    parts_.caller->await(rank, call);
  }
}

void Port::complete(int rank, Completion completion, const char* call) {
  if (completion == Completion::remote) {
    await_functions(rank, call);
  }
  Guard guard{worker().lock};
  if (Target* const dirty = targets_.find_dirty(rank)) {
    targets_.await_parked(guard, *dirty, call);
    const Mark mark = dirty->issued;
    targets_.await(guard, *dirty, dirty->goal(completion), completion, call);
    targets_.conclude(guard, *dirty, mark, call);
  }
}

void Port::complete_all(Completion completion, const char* call) {
  std::array<std::byte, 1024> room;
  std::pmr::monotonic_buffer_resource stack{room.data(), room.size()};
  struct Goal {
    Target* target;
    Mark issued;
    Mark awaited;
    bool is_partial; ///< since some operations are still parked
  };
  std::pmr::vector<Goal> goals{&stack};
  FirstError errors;
  if (completion == Completion::remote) {
    errors.run([&] { await_functions(any_rank, call); });
  }

  Guard guard{worker().lock};
  persist([&] { goals.reserve(targets_.dirty().size()); });
  for (Target* const dirty : targets_.dirty()) { // all leave before we wait for any
    goals.push_back({dirty, dirty->issued, dirty->goal(completion), dirty->has_parked()});
    Targets::set_off(*dirty->stream, dirty->issued, completion);
  }
  for (Goal& goal : goals) {
    errors.run([&] {
      if (Target& target = *goal.target; goal.is_partial) [[unlikely]] {
        targets_.await_parked(guard, target, call);
        goal = {&target, target.issued, target.goal(completion), false};
        Targets::set_off(*target.stream, target.issued, completion);
      }
      targets_.await(guard, *goal.target, call,
                     [&] { return goal.target->stream->has_reached(goal.awaited, completion); });
      targets_.conclude(guard, *goal.target, goal.issued, call);
    });
  }
  errors.rethrow();
}

void Port::flush(int rank, Completion completion) {
  parts_.health.check_usable(name_of_flush(completion));
  parts_.health.check_rank(rank, name_of_flush(completion));
  is_observed_ ? flush_observed(rank, completion) : finish(rank, completion);
}

void Port::finish(int rank, Completion completion) {
  if (Hook* const locks = completion_hook()) {
    locks->before_completion(rank, completion);
  }
  complete(rank, completion, name_of_flush(completion));
  if (completion == Completion::remote) {
    full_fence();
    parts_.health.check_alive(rank, "flush");
  }
  after_flush();
}

void Port::flush_all(Completion completion) {
  parts_.health.check_usable(name_of_flush(completion));
  is_observed_ ? flush_observed(any_rank, completion) : finish_all(completion);
}

void Port::finish_all(Completion completion) {
  if (Hook* const locks = completion_hook()) {
    locks->before_completion(any_rank, completion);
  }
  complete_all(completion, name_of_flush(completion));
  full_fence();
  after_flush();
}

void Port::after_flush() {
  // Without a progress thread, a program that spins on flush must serve the others.
  if (!engine().has_progress_thread() &&
      (attention.load(std::memory_order_relaxed) & FastPaths::wary) != 0) {
    parts_.courier.poll();
  }
  parts_.health.throw_kept();
}

void Port::settle_natives(int rank, const char* call) {
  await_functions(rank, call);
  Guard guard{worker().lock};
  if (Target* const dirty = targets_.find_dirty(rank)) {
    targets_.await_parked(guard, *dirty, call);
    Line{targets_, guard, *dirty}.await_natives(dirty->issued.natives, call);
  }
}

void Port::prepare_flush(int rank) {
  const Guard guard{worker().lock};
  if (Target* const dirty = targets_.find_dirty(rank)) {
    dirty->stream->ask_for_reply();
  }
}

bool Port::lacks_only_acknowledgement(int rank) {
  const Guard guard{worker().lock};
  const Target* const dirty = targets_.find_dirty(rank);
  return dirty != nullptr &&
         dirty->stream->has_reached({.results = dirty->issued.results}, Completion::local) &&
         !dirty->stream->has_reached({.batches = dirty->issued.batches}, Completion::remote);
}

void Port::send_open() {
  parts_.health.check_usable();
  const Guard guard{worker().lock};
  if (worker().has_unsent()) {
    worker().send_unsent();
    engine().entrust(worker());
  }
}

void Port::send_forgotten() {
  if ((attention.load(std::memory_order_relaxed) & ~FastPaths::wary) == 0) {
    return;
  }
  if (const Guard guard{worker().lock, std::try_to_lock}) {
    transport::Lane* unpolled = nullptr;
    for (Target* const dirty : targets_.dirty()) {
      if (dirty->stream->natives().retired() < dirty->posted && parts_.segments.card.transfers() &&
          !engine().hand_over(worker()) && worker().number != 0) {
        unpolled = &dirty->stream->lane();
      }
      const std::uint64_t batch = dirty->issued.batches;
      if (std::exchange(dirty->seen_batch, batch) == batch && dirty->stream->is_open(batch)) {
        dirty->stream->send();
        engine().hand_over(worker());
      }
    }
    if (unpolled != nullptr) { // a detach, or a revocation, may be waiting for those to end
      unpolled->poll();
    }
  }
}

} // namespace farside::detail
