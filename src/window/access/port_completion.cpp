// Completing: which targets have something in flight, and the waits for them.

#include "core/first_error.hpp"
#include "core/invariant.hpp"
#include "window/access/port.hpp"

#include <array>
#include <memory_resource>

namespace farside::detail {
namespace {

using transport::Mark;
using transport::Stream;

const char* name_of_flush(Completion completion) noexcept {
  return completion == Completion::remote ? "flush" : "flush_local";
}

} // namespace

Port::Target* Port::find_dirty(int rank) noexcept {
  if (last_ == nullptr || last_->rank != rank) {
    const auto found = targets_.find(rank);
    if (found == targets_.end()) {
      return nullptr;
    }
    last_ = &found->second;
  }
  return last_->dirty_index == clean ? nullptr : last_;
}

void Port::soil(Target& target) {
  FARSIDE_ASSERT(worker_.lock.is_held());
  if (target.dirty_index == clean) {
    dirty_.push_back(&target);
    target.dirty_index = dirty_.size() - 1;
    attention.fetch_add(1, std::memory_order_relaxed);
  }
}

void Port::conclude(Target& target, const Mark& mark, const char* call) {
  if (cancelled_) [[unlikely]] { // replies still count, but their results were dropped
    throw Error{*parts_.health.interruption()};
  }
  Stream& stream = *target.stream;
  // Another thread may have issued more meanwhile, and its flush must still find that.
  if (target.dirty_index != clean &&
      (stream.failure() != nullptr ||
       (target.issued == mark && stream.has_reached(mark, Completion::remote)))) {
    FARSIDE_ASSERT(dirty_[target.dirty_index] == &target);
    dirty_.back()->dirty_index = target.dirty_index;
    dirty_[std::exchange(target.dirty_index, clean)] = dirty_.back();
    dirty_.pop_back();
    attention.fetch_sub(1, std::memory_order_release);
  }
  // What is complete only locally must not be overtaken by a later native transfer.
  target.after.batches = std::max(target.after.batches, mark.batches);
  if (stream.failure() != nullptr) [[unlikely]] {
    throw parts_.health.error_from(*stream.failure(), target.rank, call);
  }
  if (const auto refusal = stream.results().take_refusal(id_)) [[unlikely]] {
    throw parts_.health.error_from(*refusal, target.rank, call);
  }
}

void Port::wait_once(Guard& guard, transport::Wait& wait, Target& target, const char* call) {
  Stream& stream = *target.stream;
  if (stream.failure() != nullptr) [[unlikely]] {
    conclude(target, {}, call);
  }
  const Unlocked unlocked{guard};
  if (parts_.health.is_revoked()) [[unlikely]] {
    parts_.health.check_usable();
  }
  wait.depend_on(stream.peer());
  wait.step([&] {
    const std::scoped_lock lock{worker_.lock};
    return text(parts_.courier.describe(call), " waits for rank ", target.rank, ", with ",
                stream.describe());
  });
}

void Port::set_off(Stream& stream, const Mark& mark, Completion completion) {
  if (!stream.has_reached({.batches = mark.batches, .results = mark.results}, completion)) {
    if (completion == Completion::remote) {
      stream.ask_for_reply();
    }
    stream.send();
  }
}

void Port::await(Guard& guard, Target& target, Mark mark, Completion completion, const char* call) {
  Stream& stream = *target.stream;
  set_off(stream, mark, completion);
  await(guard, target, call, [&] { return stream.has_reached(mark, completion); });
}

void Port::complete(int rank, Completion completion, const char* call) {
  Guard guard{worker_.lock};
  if (Target* const dirty = find_dirty(rank)) {
    const Mark mark = dirty->issued;
    await(guard, *dirty, mark, completion, call);
    conclude(*dirty, mark, call);
  }
}

void Port::complete_all(Completion completion, const char* call) {
  std::array<std::byte, 1024> room;
  std::pmr::monotonic_buffer_resource stack{room.data(), room.size()};
  std::pmr::vector<std::pair<Target*, Mark>> goals{&stack};

  Guard guard{worker_.lock};
  persist([&] { goals.reserve(dirty_.size()); });
  for (Target* const dirty : dirty_) { // all leave before we wait for any
    goals.emplace_back(dirty, dirty->issued);
    set_off(*dirty->stream, dirty->issued, completion);
  }
  FirstError errors;
  for (const auto& goal : goals) {
    errors.run([&] {
      await(guard, *goal.first, call,
            [&] { return goal.first->stream->has_reached(goal.second, completion); });
      conclude(*goal.first, goal.second, call);
    });
  }
  errors.rethrow();
}

void Port::flush(int rank, Completion completion) {
  parts_.health.check_usable();
  roster().check(rank);
  if (Hook* const hook = completion_hook()) {
    hook->before_completion(rank, completion);
  }
  complete(rank, completion, name_of_flush(completion));
  if (completion == Completion::remote) {
    full_fence();
    parts_.health.check_alive(rank, "flush");
  }
  after_flush();
}

void Port::flush_all(Completion completion) {
  parts_.health.check_usable();
  if (Hook* const hook = completion_hook()) {
    hook->before_completion(any_rank, completion);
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
  Guard guard{worker_.lock};
  if (Target* const dirty = find_dirty(rank)) {
    await_natives(guard, *dirty, call);
  }
}

void Port::await_natives(Guard& guard, Target& target, const char* call) {
  await(guard, target, {.natives = target.issued.natives}, Completion::local, call);
}

void Port::prepare_flush(int rank) {
  const Guard guard{worker_.lock};
  if (Target* const dirty = find_dirty(rank)) {
    dirty->stream->ask_for_reply();
  }
}

void Port::send_forgotten() {
  if ((attention.load(std::memory_order_relaxed) & ~FastPaths::wary) == 0) {
    return;
  }
  if (const Guard guard{worker_.lock, std::try_to_lock}) {
    for (Target* const dirty : dirty_) {
      const std::uint64_t batch = dirty->issued.batches;
      if (std::exchange(dirty->seen_batch, batch) == batch && dirty->stream->is_open(batch)) {
        dirty->stream->send();
        engine().hand_over(worker_);
      }
    }
  }
}

void Port::cancel() {
  const transport::Failure failure{ErrorCode::revoked,
                                   text("was not waited for: the window is revoked")};
  Guard guard{worker_.lock};
  cancelled_ = true;
  std::vector<std::pair<Stream*, Mark>> flights;
  persist([&] { flights.reserve(targets_.size()); });
  for (auto& [index, each] : targets_) {
    each.stream->results().cancel(id_, failure);
    flights.emplace_back(each.stream, Mark{.natives = each.issued.natives});
  }
  // A native operation cannot be called back, but it ends, or its target is lost.
  for (const auto& [stream, mark] : flights) {
    for (transport::Wait wait{engine(), worker_};
         stream->failure() == nullptr && !stream->has_reached(mark, Completion::local);) {
      const Unlocked unlocked{guard};
      wait.depend_on(stream->peer());
      wait.step([&] {
        return text(parts_.health.title(), " is revoked, but has native operations left");
      });
    }
  }
}

void Port::close() noexcept {
  const Guard guard{worker_.lock};
  for (auto& [index, each] : targets_) {
    if (each.key) {
      each.stream->dispose(std::move(*each.key));
    }
  }
  last_ = nullptr;
  dirty_.clear();
  targets_.clear();
  attention = FastPaths::wary;
}

} // namespace farside::detail
