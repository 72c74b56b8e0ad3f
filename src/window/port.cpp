#include "window/port.hpp"

#include "window/window_state.hpp"

#include <array>
#include <memory_resource>

namespace farside::detail {

using transport::Mark;
using transport::Stream;
using transport::Via;

Port::Target& Port::target(int rank, Via via) {
  transport::Peer& peer = window_.roster().peer(rank);
  const int index = via == peer.via() ? rank : ~rank;
  if (const auto found = targets_.find(index); found != targets_.end()) {
    return found->second;
  }
  Stats& stats = worker_.stats;
  const bool dynamic = window_.segments().flavor == Flavor::dynamic;
  return targets_
      .emplace(index, Target{&window_.engine().stream(worker_, peer, via), rank,
                             dynamic ? INT64_MAX : window_.segments().sizes[rank],
                             via == Via::shm ? &stats.shm_batched : &stats.network_batched,
                             via == Via::shm ? &stats.cma : &stats.network_native})
      .first->second;
}

Port::Target& Port::target(int rank) {
  if (last_ == nullptr || last_->rank != rank) {
    last_ = &target(rank, window_.roster().peer(rank).via());
  }
  return *last_;
}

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
  if (target.dirty_index == clean) {
    dirty_.push_back(&target);
    target.dirty_index = dirty_.size() - 1;
    attention.fetch_add(1, std::memory_order_relaxed);
  }
}

void Port::conclude(Target& target, const Mark& mark, const char* call) {
  Stream& stream = *target.stream;
  // Another thread may have issued more meanwhile, and its flush must still find that.
  if (target.dirty_index != clean &&
      (stream.failure() != nullptr ||
       (stream.mark() == mark && stream.has_reached(mark, Completion::remote)))) {
    dirty_.back()->dirty_index = target.dirty_index;
    dirty_[std::exchange(target.dirty_index, clean)] = dirty_.back();
    dirty_.pop_back();
    target.after.reset();
    attention.fetch_sub(1, std::memory_order_release);
  }
  if (stream.failure() != nullptr) [[unlikely]] {
    throw window_.error_from(*stream.failure(), target.rank, call);
  }
  if (const auto refusal = stream.results().take_refusal(window_.id())) [[unlikely]] {
    throw window_.error_from(*refusal, target.rank, call);
  }
}

transport::Wait Port::start_waiting() const noexcept { return {window_.engine(), worker_}; }

void Port::wait_once(Guard& guard, transport::Wait& wait, Target& target, const char* call) {
  Stream& stream = *target.stream;
  if (stream.failure() != nullptr) [[unlikely]] {
    conclude(target, {}, call);
  }
  guard.unlock();
  if (window_.is_revoked()) [[unlikely]] {
    window_.check_usable();
  }
  wait.depend_on(stream.peer());
  wait.step([&] {
    const std::scoped_lock lock{worker_.lock};
    return text(window_.courier().describe(call), " waits for rank ", target.rank, ", with ",
                stream.describe());
  });
  guard.lock();
}

void Port::await(Guard& guard, Target& target, const Mark& mark, Completion completion,
                 const char* call) {
  Stream& stream = *target.stream;
  if (!stream.has_reached(mark, completion)) {
    if (completion == Completion::remote) {
      stream.ask_for_reply();
    }
    stream.send();
  }
  await(guard, target, call, [&] { return stream.has_reached(mark, completion); });
}

void Port::flush(int rank, Completion completion, const char* call) {
  Guard guard{worker_.lock};
  if (Target* const dirty = find_dirty(rank)) {
    Stream& stream = *dirty->stream;
    if (completion == Completion::remote) {
      stream.ask_for_reply();
    }
    const Mark mark = stream.mark();
    await(guard, *dirty, mark, completion, call);
    dirty->after = mark;
    conclude(*dirty, mark, call);
  }
}

void Port::flush_all(Completion completion, const char* call) {
  std::array<std::byte, 1024> room;
  std::pmr::monotonic_buffer_resource stack{room.data(), room.size()};
  std::pmr::vector<std::pair<Target*, Mark>> goals{&stack};

  Guard guard{worker_.lock};
  persist([&] { goals.reserve(dirty_.size()); });
  for (Target* const dirty : dirty_) { // all leave before we wait for any
    if (completion == Completion::remote) {
      dirty->stream->ask_for_reply();
    }
    goals.emplace_back(dirty, dirty->stream->mark());
    if (!dirty->stream->has_reached(goals.back().second, completion)) {
      dirty->stream->send();
    }
  }
  FirstError errors;
  for (const auto& goal : goals) {
    errors.run([&] {
      if (!guard) {
        guard.lock();
      }
      await(guard, *goal.first, goal.second, completion, call);
      goal.first->after = goal.second;
      conclude(*goal.first, goal.second, call);
    });
  }
  errors.rethrow();
}

void Port::settle_natives(int rank, const char* call) {
  Guard guard{worker_.lock};
  if (Target* const dirty = find_dirty(rank)) {
    await(guard, *dirty, {.natives = dirty->stream->natives().posted()}, Completion::local, call);
  }
}

void Port::prepare_flush(int rank) {
  const Guard guard{worker_.lock};
  if (Target* const dirty = find_dirty(rank)) {
    dirty->stream->ask_for_reply();
  }
}

void Port::order(int rank) {
  std::atomic_thread_fence(std::memory_order_release);
  const Guard guard{worker_.lock};
  if (Target* const dirty = find_dirty(rank)) {
    dirty->after = dirty->stream->mark();
    dirty->pass = 0;
  }
}

void Port::await_order(Guard& guard, Target& target, bool native) {
  if (target.after) { // batches keep their order among themselves
    const Mark mark = native ? *target.after : Mark{.natives = target.after->natives};
    await(guard, target, mark, Completion::remote, "order");
  }
}

void Port::abandon() {
  const transport::Failure failure{ErrorCode::revoked, "was not waited for: the window is revoked"};
  Guard guard{worker_.lock};
  std::vector<Stream*> streams;
  for (auto& [index, each] : targets_) {
    each.stream->results().cancel(window_.id(), failure);
    streams.push_back(each.stream);
  }
  // A native operation cannot be called back, but it ends, or its target is lost.
  for (Stream* const stream : streams) {
    const Mark mark{.natives = stream->natives().posted()};
    for (transport::Wait wait = start_waiting();
         stream->failure() == nullptr && !stream->has_reached(mark, Completion::local);
         guard.lock()) {
      guard.unlock();
      wait.depend_on(stream->peer());
      wait.step(
          [&] { return text(window_.title(), " is revoked, but has native operations left"); });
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
  attention = wary;
}

} // namespace farside::detail
