#include "sync/epochs.hpp"

#include <algorithm>

namespace farside::sync {

using team::Tag;
using Clock = Pipeline::Clock;

void Epochs::begin(Group& group, std::span<const int> ranks, const char* call, const char* end) {
  std::vector<int> sorted{ranks.begin(), ranks.end()};
  std::sort(sorted.begin(), sorted.end());
  for (const int rank : sorted) {
    courier_.roster().check(rank);
  }
  if (const auto twice = std::adjacent_find(sorted.begin(), sorted.end()); twice != sorted.end()) {
    fail(ErrorCode::invalid_argument, courier_.describe(call), " names rank ", *twice, " twice");
  }
  const std::scoped_lock lock{mutex_};
  if (group) {
    fail(ErrorCode::synchronization, courier_.describe(call), " follows a ", call, " with no ",
         end);
  }
  group = std::move(sorted);
}

std::vector<int> Epochs::take(Group& group, const char* call, const char* beginning) {
  const std::scoped_lock lock{mutex_};
  if (!group) {
    fail(ErrorCode::synchronization, courier_.describe(call), " follows no ", beginning);
  }
  return *std::exchange(group, std::nullopt);
}

void Epochs::receive_from_all(std::span<const int> ranks, Tag tag, const char* call) const {
  int lost = no_rank;
  for (const int rank : ranks) {
    if (!courier_.receive(rank, tag, call) && lost == no_rank) {
      lost = rank;
    }
  }
  if (lost != no_rank) {
    throw courier_.roster().loss_of(lost, courier_.describe(call) + " failed");
  }
}

void Epochs::post(std::span<const int> origins) {
  begin(origins_, origins, "post", "wait");
  for (const int rank : origins) {
    courier_.send(rank, Tag::post);
  }
}

void Epochs::wait() { receive_from_all(take(origins_, "wait", "post"), Tag::complete, "wait"); }

bool Epochs::test() {
  std::unique_lock lock{mutex_};
  if (!origins_) {
    fail(ErrorCode::synchronization, courier_.describe("test"), " follows no post");
  }
  while (!origins_->empty() && courier_.try_receive(origins_->back(), Tag::complete)) {
    origins_->pop_back();
  }
  if (origins_->empty()) {
    origins_.reset();
    return true;
  }
  const int next = origins_->back();
  transport::Peer& peer = courier_.roster().peer(next);
  courier_.engine().watch(peer);
  if (peer.is_lost()) { // its letter may still be on the way
    origins_->pop_back();
    lock.unlock();
    if (!courier_.receive(next, Tag::complete, "test")) {
      take(origins_, "test", "post");
      throw courier_.roster().loss_of(next, courier_.describe("test") + " failed");
    }
  }
  return false;
}

void Epochs::start(std::span<const int> targets) {
  begin(targets_, targets, "start", "complete");
  std::unique_lock lock{mutex_};
  const bool is_timing = pipeline_.is_timing();
  lock.unlock();
  const auto began = is_timing ? Clock::now() : Clock::time_point{};
  try {
    receive_from_all(targets, Tag::post, "start");
  } catch (const Error&) {
    take(targets_, "start", "start");
    throw;
  }
  if (is_timing) {
    lock.lock();
    pipeline_.note_start(began, Clock::now());
  }
}

bool Epochs::needs_acknowledgement(int rank) const {
  // Only the acknowledgement tells that an access to a dynamic window was in range.
  return ports_.first().parts().segments.flavor != Flavor::dynamic &&
         ports_.first().parts().segments.path(rank) == Path::network &&
         ports_.first().lacks_only_acknowledgement(rank);
}

bool Epochs::await_posts(std::span<const int> targets, Clock::time_point deadline) const {
  transport::Wait wait = courier_.wait();
  for (const int rank : targets) {
    for (; !courier_.has_letter(rank, Tag::post); wait.step()) {
      if (Clock::now() > deadline) {
        return false;
      }
    }
  }
  return true;
}

void Epochs::complete() {
  const std::vector<int> targets = take(targets_, "complete", "start");
  const auto needs_it = [this](int rank) { return needs_acknowledgement(rank); };
  const bool may_pipeline =
      !targets.empty() && std::all_of(targets.begin(), targets.end(), needs_it);
  const auto began = may_pipeline ? Clock::now() : Clock::time_point{};
  std::unique_lock lock{mutex_};
  // A rank that is a target too must get to its own wait before the others can post again.
  const auto patience = may_pipeline && !origins_ ? pipeline_.patience() : Clock::duration{};
  const bool expects_posts = patience != Clock::duration{};
  lock.unlock();

  FirstError errors;
  for (const int rank : targets) {
    errors.run([&] {
      if (detail::Hook* const hook = ports_.first().parts().hook.active()) {
        hook->before_completion(rank, Completion::remote);
      }
      ports_.prepare_to_follow(rank, "complete");
      if (!expects_posts) {
        ports_.first().prepare_flush(rank);
      }
    });
    courier_.send(rank, Tag::complete);
  }
  const bool have_posted = expects_posts && await_posts(targets, began + patience);
  if (expects_posts && !have_posted) {
    std::for_each(targets.begin(), targets.end(),
                  [&](int rank) { errors.run([&] { ports_.first().prepare_flush(rank); }); });
  }
  for (const int rank : targets) {
    errors.run([&] {
      ports_.complete(rank, "complete", have_posted ? Completion::local : Completion::remote);
    });
  }
  if (may_pipeline) {
    lock.lock();
    pipeline_.note_completion(began, Clock::now());
    if (expects_posts && !have_posted) {
      pipeline_.note_wrong_guess();
    }
  }
  errors.rethrow();
}

} // namespace farside::sync
