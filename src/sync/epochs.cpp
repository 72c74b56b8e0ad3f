#include "sync/epochs.hpp"

#include <algorithm>
#include <iterator>

namespace farside::sync {

using team::Tag;
using Clock = Pipeline::Clock;

/// The group ends closed, whatever is thrown, unless `leave_open` is called.
class Epochs::Claim {
public:
  using enum Group::State;

  /// `other` is the call that should have come before this one.
  Claim(const team::Courier& courier, Group& group, Group::State from, const char* call,
        const char* other)
      : state_{group.state} {
    if (Group::State found = from;
        !state_.compare_exchange_strong(found, claimed, std::memory_order_acquire)) {
      fail(ErrorCode::synchronization, courier.describe(call),
           found == claimed ? std::string{" meets another thread's call on the same epoch"}
           : from == closed ? text(" follows a ", call, " with no ", other)
                            : text(" follows no ", other));
    }
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() { state_.store(end_, std::memory_order_release); }

  void leave_open() noexcept { end_ = open; }

private:
  std::atomic<Group::State>& state_;
  Group::State end_ = closed;
};

void Epochs::fill(Group& group, std::span<const int> ranks, const char* call) const {
  std::vector<int>& sorted = group.ranks;
  sorted.assign(ranks.begin(), ranks.end());
  std::sort(sorted.begin(), sorted.end());
  for (const int rank : sorted) {
    ports_.first().parts().health.check_rank(rank, call);
  }
  if (const auto twice = std::adjacent_find(sorted.begin(), sorted.end()); twice != sorted.end()) {
    fail(ErrorCode::invalid_argument, courier_.describe(call), " names rank ", *twice, " twice");
  }
}

std::atomic<bool>* Epochs::flag_of(Notice notice, int partner, bool is_sent) const noexcept {
  const detail::Segment* const theirs = segments_.find(partner);
  if (theirs == nullptr) {
    return nullptr;
  }
  const bool is_target = (notice == Notice::post) == is_sent;
  const std::size_t own = courier_.roster().node_index;
  const detail::Segment& target = is_target ? segments_.nearby[own] : *theirs;
  const auto origin = is_target ? static_cast<std::size_t>(theirs - segments_.nearby.data()) : own;
  return target.is_mapped_by_all ? &target.exposed_to[origin] : nullptr;
}

void Epochs::notify(Notice notice, int rank) const {
  if (std::atomic<bool>* const flag = flag_of(notice, rank, true)) {
    courier_.engine().show_order_with_server();
    flag->store(notice == Notice::post, std::memory_order_release); // after the epoch's accesses
  } else {
    courier_.send(rank, notice == Notice::post ? Tag::post : Tag::complete);
  }
}

bool Epochs::has_come(Notice notice, int rank) const {
  const std::atomic<bool>* const flag = flag_of(notice, rank, false);
  return flag != nullptr
             ? flag->load() == (notice == Notice::post)
             : courier_.has_letter(rank, notice == Notice::post ? Tag::post : Tag::complete);
}

bool Epochs::await_first(Notice notice, std::span<const int> ranks, const char* call) const {
  const int rank = ranks.front();
  const auto name_missing = [&] {
    std::vector missing{rank};
    std::ranges::copy_if(ranks.subspan(1), std::back_inserter(missing),
                         [&](int later) { return !has_come(notice, later); });
    return text(missing.size() == 1 ? "rank " : "ranks ", team::list_ranks(missing));
  };
  const std::atomic<bool>* const flag = flag_of(notice, rank, false);
  if (flag == nullptr) {
    return courier_
        .receive(rank, notice == Notice::post ? Tag::post : Tag::complete, call,
                 std::cref(name_missing))
        .has_value();
  }
  const auto is_set = [&] {
    return flag->load(std::memory_order_acquire) == (notice == Notice::post);
  };
  const bool came =
      courier_.spin_briefly(is_set) || courier_.await(rank, call, is_set, std::cref(name_missing));
  courier_.engine().show_order_with_server();
  return came;
}

void Epochs::await_all(Notice notice, std::span<const int> ranks, const char* call) const {
  int lost = no_rank;
  for (; !ranks.empty(); ranks = ranks.subspan(1)) {
    if (!await_first(notice, ranks, call) && lost == no_rank) {
      lost = ranks.front();
    }
  }
  if (lost != no_rank) {
    throw courier_.roster().loss_of(lost, courier_.describe(call) + " failed");
  }
  ports_.first().parts().exposed.vouch_for_data(call);
}

void Epochs::post(std::span<const int> origins) {
  Claim claim{courier_, origins_, Claim::closed, "post", "wait"};
  fill(origins_, origins, "post");
  claim.leave_open();
  for (const int rank : origins) {
    notify(Notice::post, rank);
  }
}

void Epochs::wait() {
  const Claim claim{courier_, origins_, Claim::open, "wait", "post"};
  await_all(Notice::complete, origins_.ranks, "wait");
}

bool Epochs::test() {
  const std::unique_lock alone{testing_, std::try_to_lock};
  if (!alone) {
    return false;
  }
  Claim claim{courier_, origins_, Claim::open, "test", "post"};
  // A loss is reported only once the living have completed, or a new post would meet their epoch.
  const auto is_settled = [this](int rank) {
    return has_come(Notice::complete, rank) || courier_.find_lost(rank) != no_rank;
  };
  if (!std::ranges::all_of(origins_.ranks, is_settled)) {
    claim.leave_open();
    return false;
  }
  await_all(Notice::complete, origins_.ranks, "test");
  return true;
}

void Epochs::start(std::span<const int> targets) {
  Claim claim{courier_, targets_, Claim::closed, "start", "complete"};
  fill(targets_, targets, "start");
  const auto began = pipeline_.is_timing() ? Clock::now() : Clock::time_point{};
  await_all(Notice::post, targets, "start");
  if (pipeline_.is_timing()) {
    pipeline_.note_start(began, Clock::now());
  }
  claim.leave_open();
}

bool Epochs::needs_acknowledgement(int rank) const {
  // Only the acknowledgement tells that an access to a dynamic window was in range.
  return segments_.path(rank) == Path::network && segments_.flavor != Flavor::dynamic &&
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
  const Claim claim{courier_, targets_, Claim::open, "complete", "start"};
  const std::vector<int>& targets = targets_.ranks;
  // A rank that is a target too must get to its own wait before the others can post again. And a
  // later flush asks for the acknowledgement after all, which takes a target that always answers.
  const bool may_pipeline =
      !targets.empty() && segments_.card.served &&
      origins_.state.load(std::memory_order_relaxed) == Claim::closed &&
      std::ranges::all_of(targets, [this](int rank) { return needs_acknowledgement(rank); });
  const auto began = may_pipeline ? Clock::now() : Clock::time_point{};
  const bool expects_posts = may_pipeline && pipeline_.patience() != Clock::duration{};

  FirstError errors;
  const auto ask_for_acknowledgement = [&](int rank) { ports_.first().prepare_flush(rank); };
  for (const int rank : targets) {
    errors.run([&] {
      if (detail::Hook* const hook = ports_.first().parts().hook.active()) {
        hook->before_completion(rank, Completion::remote);
      }
      if (!ports_.are_calm()) {
        ports_.prepare_to_follow(rank, "complete");
        if (!expects_posts) {
          ask_for_acknowledgement(rank);
        }
      }
    });
    if (!ports_.first()
             .parts()
             .health.is_revoked()) { // which drops data, and ends the target's wait
      notify(Notice::complete, rank);
    }
  }
  const bool have_posted = expects_posts && await_posts(targets, began + pipeline_.patience());
  if (expects_posts) {
    pipeline_.note_guess(have_posted);
  }
  if (expects_posts && !have_posted) {
    errors.run([&] { std::ranges::for_each(targets, ask_for_acknowledgement); });
  }
  for (const int rank : targets) {
    errors.run([&] {
      ports_.complete(rank, "complete", have_posted ? Completion::local : Completion::remote);
    });
  }
  if (may_pipeline) {
    pipeline_.note_completion(began, Clock::now());
  }
  errors.rethrow();
}

} // namespace farside::sync
