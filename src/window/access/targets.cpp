#include "window/access/targets.hpp"

#include "window/question.hpp"

namespace farside::detail {

using transport::Mark;
using transport::Stream;
using transport::Via;

Target& Targets::find_or_add(int rank, Via via) {
  FARSIDE_ASSERT(worker_.lock.is_held());
  transport::Peer& peer = courier_.roster().peer(rank);
  const int index = via == peer.via() ? rank : ~rank;
  if (const auto found = targets_.find(index); found != targets_.end()) {
    return found->second;
  }
  recent_.reserve(targets_.size() + 1);
  Stats& stats = worker_.stats;
  Target fresh{&engine().stream(worker_, peer, via),
               rank,
               segments_.limit(rank),
               via == Via::shm ? &stats.shm_batched : &stats.network_batched,
               via == Via::shm ? &stats.cma : &stats.network_native,
               Footprints{segments_.ordered}};
  return targets_.emplace(index, std::move(fresh)).first->second;
}

Target* Targets::look_up(int rank) noexcept {
  const auto found = rank >= 0 ? targets_.find(rank) : targets_.end(); // it may be unchecked
  return found == targets_.end() ? nullptr : &recent_.remember(found->second);
}

void Targets::fail_for(Guard& guard, const transport::Failure& failure, int rank,
                       const char* call) {
  const Error error = health_.error_from(failure, rank, call);
  const Unlocked unlocked{guard};
  health_.raise(error);
}

void Targets::conclude(Guard& guard, Target& target, const Mark& mark, const char* call) {
  if (cancelled_) [[unlikely]] { // replies still count, but their results were dropped
    fail_for(guard, {ErrorCode::revoked, "was given up"}, target.rank, call);
  }
  Stream& stream = *target.stream;
  // Another thread may have issued more meanwhile, and its flush must still find that.
  if (target.dirty_index != Target::clean &&
      (stream.failure() != nullptr || (target.issued == mark && !target.has_parked() &&
                                       stream.has_reached(mark, Completion::remote)))) {
    cleanse(target);
  }
  // What is complete only locally must not be overtaken by a later native transfer.
  target.after.batches = std::max(target.after.batches, mark.batches);
  if (stream.failure() != nullptr) [[unlikely]] {
    fail_for(guard, *stream.failure(), target.rank, call);
  }
  if (const auto refusal = stream.results().take_refusal(courier_.group())) [[unlikely]] {
    fail_for(guard, *refusal, target.rank, call);
  }
}

void Targets::wait_once(Guard& guard, transport::Wait& wait, Target& target, const char* call) {
  const Stream& stream = *target.stream;
  const Unlocked unlocked{guard};
  if (health_.is_revoked()) [[unlikely]] {
    health_.check_usable();
  }
  wait.depend_on(stream.peer());
  wait.step([&] {
    const std::scoped_lock lock{worker_.lock};
    return text(courier_.describe(call), " waits for rank ", target.rank, ", with ",
                stream.describe());
  });
}

void Targets::set_off(Stream& stream, const Mark& mark, Completion completion) {
  if (!stream.has_reached({.batches = mark.batches, .results = mark.results}, completion)) {
    if (completion == Completion::remote) {
      stream.ask_for_reply();
    }
    stream.send();
  }
}

void Targets::await(Guard& guard, Target& target, Mark mark, Completion completion,
                    const char* call) {
  Stream& stream = *target.stream;
  set_off(stream, mark, completion);
  await(guard, target, call, [&] { return stream.has_reached(mark, completion); });
}

bool Targets::fetch_keys(Guard& guard, Target& target, const char* call) {
  Stream& stream = *target.stream;
  const auto unpack = [&](ByteSpan segment, ByteSpan control) {
    if (!target.key) { // another thread may have been faster
      target.control_key = control.empty() ? nullptr : stream.unpack_key(control);
      target.key = segment.empty() ? nullptr : stream.unpack_key(segment);
    }
    return true;
  };
  const bool by_network = stream.lane().via() == Via::network;
  if (segments_.has_keys) {
    return by_network
               ? unpack(segments_.network_keys[target.rank], segments_.control_keys[target.rank])
               : unpack(segments_.find(target.rank)->cma_key, {});
  }
  if (stream.failure() != nullptr) {
    return false;
  }
  transport::Answer answer;
  stream.append_call(courier_.group(), Query{Question::keys}.from(courier_.roster().rank), &answer);
  try {
    stream.send();
    if (!try_await(guard, target, call, [&, last = stream.results().expected()] {
          return stream.results().received() >= last;
        })) {
      return false;
    }
  } catch (...) { // `answer` ends here
    stream.results().forget(answer);
    throw;
  }
  ByteReader in{answer.text};
  const bool is_answered = answer.status == transport::wire::Status::ok;
  if (const int revoker = is_answered ? in.value<int>() : answer.revoker;
      !is_answered || revoker != no_rank) {
    fail_for(guard, {ErrorCode::revoked, "no longer serves the window", revoker}, target.rank,
             call);
  }
  const ByteSpan segment = in.bytes();
  return unpack(segment, by_network ? in.bytes() : ByteSpan{});
}

void Targets::land(Guard& guard, Landing landing) {
  Stream& stream = *landing.stream;
  for (transport::Wait wait{engine(), worker_};
       stream.failure() == nullptr && stream.natives().retired() < landing.last;) {
    const Unlocked unlocked{guard};
    wait.depend_on(stream.peer());
    persist([&] {
      wait.step([&] {
        return text(health_.title(), " has native operations left, to rank ", landing.rank);
      });
    });
  }
}

void Targets::land_natives(Guard& guard, Target& target) {
  land(guard, {target.stream, target.posted, target.rank});
}

void Targets::land_natives() {
  Guard guard{worker_.lock};
  std::vector<Landing> all;
  persist([&] { all.reserve(targets_.size()); });
  for (const auto& [index, each] : targets_) {
    all.push_back({each.stream, each.posted, each.rank});
  }
  for (const Landing& each : all) {
    land(guard, each);
  }
}

void Targets::cancel() {
  const transport::Failure failure{ErrorCode::revoked,
                                   text("was not waited for: the window is revoked")};
  {
    const Guard guard{worker_.lock};
    cancelled_ = true;
    for (auto& [index, each] : targets_) {
      each.stream->order(); // which ends an open command, and so counts its results
      each.stream->drop_feeders(courier_.group(), failure);
      each.stream->results().cancel(courier_.group(), failure);
    }
  }
  land_natives();
}

void Targets::close() noexcept {
  const Guard guard{worker_.lock};
  for (auto& [index, each] : targets_) {
    if (each.has_parked()) {
      each.stream->drop_feeders(courier_.group(), {ErrorCode::revoked, "was given up"});
    }
    if (each.key) {
      each.stream->dispose(std::move(*each.key));
    }
    each.stream->dispose(std::move(each.control_key));
  }
  recent_.clear();
  dirty_.clear();
  unordered_.clear();
  targets_.clear();
  attention_ = FastPaths::wary;
}

} // namespace farside::detail
