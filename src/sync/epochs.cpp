#include "sync/epochs.hpp"

#include <algorithm>

namespace farside::sync {

using team::Tag;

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
  try {
    receive_from_all(targets, Tag::post, "start");
  } catch (const Error&) {
    take(targets_, "start", "start");
    throw;
  }
}

void Epochs::complete() {
  const std::vector<int> targets = take(targets_, "complete", "start");
  FirstError errors;
  for (const int rank : targets) {
    errors.run([&] {
      if (detail::Hook* const hook = ports_.first().parts().hook.active()) {
        hook->before_completion(rank, Completion::remote);
      }
      ports_.prepare_to_follow(rank, "complete");
      ports_.first().prepare_flush(rank);
    });
    courier_.send(rank, Tag::complete);
  }
  for (const int rank : targets) {
    errors.run([&] { ports_.complete(rank, "complete"); });
  }
  errors.rethrow();
}

} // namespace farside::sync
