#include "check/checker.hpp"

#include "check/host.hpp"
#include "core/os/thread.hpp"

#include <utility>

namespace farside::check {

Checker::Checker()
    : meetings_{preloaded_meetings() != nullptr ? preloaded_meetings() : &own_meetings_} {}

void Checker::join(int job_rank, int job_size) {
  const std::optional<std::string> unseen = find_unseen_call();
  const Turn turn{*this};
  if (unseen && !is_always_blind_.exchange(true) && job_rank == 0) {
    warn(text("the checking mode cannot see the program's ", *unseen,
              ", so of conflicting accesses "
              "it finds only those that are in flight together",
              meetings_ == &own_meetings_ ? "; start the program with farside-run --check" : ""));
  }
  if (job_rank_ != no_rank) {
    return;
  }
  thread_ = start_thread("farside-check", [this] { run(); });
  job_rank_ = job_rank;
  job_size_ = job_size;
  place_ = static_cast<std::uint8_t>(static_cast<std::size_t>(job_rank) % VectorClock::places);
  if (const std::byte probe{}; job_rank == 0 && !Watchpoint{{&probe, 1}}) {
    warn(text("the checking mode gets no watchpoints (perf_event_open: ", errno_text(errno),
              "), so it reports few loads that come too early; it needs "
              "kernel.perf_event_paranoid of at most 2"));
  }
}

void Checker::stop() noexcept {
  stop_thread();
  findings_.conclude(job_rank_);
}

void Checker::stop_thread() noexcept {
  if (thread_.joinable()) {
    {
      const Turn turn{*this};
      stops_ = true;
    }
    woken_.notify_one();
    thread_.join();
  }
}

void Checker::run() noexcept {
  constexpr std::chrono::milliseconds between_looks{2};
  const transport::ChoreBlock no_callbacks;
  const transport::HookBlock no_mpi;
  for (std::unique_lock lock{mutex_};;) {
    woken_.wait(lock, [this] { return has_writes_ || stops_; });
    if (woken_.wait_for(lock, between_looks, [this] { return stops_; })) {
      return;
    }
    has_writes_ = false;
    for (Holder* const holder : holders_) {
      has_writes_ |= holder->release_writes(false);
    }
  }
}

Moment Checker::now() const noexcept {
  return {meetings_->phase(),
          std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count()};
}

void Checker::meet(detail::TeamState& team, const char* call) {
  const team::Subject subject{text("a team of ", team.roster().size())};
  meet(team, team.id(), subject, call);
}

Attendance Checker::meet(detail::TeamState& team, std::uint64_t channel,
                         const team::Subject& subject, std::string call, std::string detail) {
  if (team.engine().is_stopped() || team.engine().has_resigned()) {
    return {}; // the call itself will say so
  }
  const std::uint64_t entered = meetings_->enter();
  Attendance own{std::move(call), std::move(detail), {}, meetings_->phase()};
  bool is_whole_job = false;
  {
    const Turn turn{*this};
    if (const auto broken = broken_teams_.find(team.id()); broken != broken_teams_.end()) {
      throw Error{broken->second};
    }
    own.clock = release();
    own.is_disjoint = team.roster().size() > job_size_;
    is_whole_job = team.roster().size() == job_size_;
  }
  Pairing pairing{team, channel, subject, findings_};
  Attendance all;
  try {
    all = team::or_resign(team.engine(), [&] { return pairing.take(std::move(own)); });
  } catch (const Error& error) {
    if (const Turn turn{*this}; pairing.has_broken_team()) {
      broken_teams_.emplace(team.id(), error);
    }
    notice();
    throw;
  }
  const Turn turn{*this};
  note_call();
  polls_ = 0;
  if (all.is_disjoint) {
    notice();
  } else if (is_whole_job) {
    meetings_->leave(entered);
  }
  acquire(all.clock);
  return all;
}

void Checker::note_arrival(const VectorClock& clock) noexcept {
  const std::scoped_lock lock{arrivals_mutex_};
  arrivals_.join(clock);
}

void Checker::listen() noexcept {
  listens_until_ = meetings_->phase() + 1;
  if (has_pointers_) {
    notice();
  }
}

void Checker::add(Holder& holder) { holders_.push_back(&holder); }

void Checker::note_write(bool has_result) noexcept {
  polls_ = has_result ? polls_ : 0;
  if (!std::exchange(has_writes_, true)) {
    woken_.notify_one();
  }
}

bool Checker::poll() noexcept {
  constexpr unsigned polls_in_a_spin = 64;
  if (const std::uint64_t phase = meetings_->phase(); std::exchange(polled_in_, phase) != phase) {
    polls_ = 0;
  }
  if (++polls_ % polls_in_a_spin != 0) {
    return false;
  }
  ++hunger;
  for (Holder* const holder : holders_) {
    holder->release_writes(true);
  }
  return true;
}

bool Checker::is_blind() const noexcept {
  return is_always_blind_ || function_windows != 0 || meetings_->has_notice();
}

std::shared_ptr<const VectorClock> Checker::clock() {
  if (meetings_->phase() < listens_until_) {
    std::unique_lock lock{arrivals_mutex_};
    const VectorClock arrived = arrivals_;
    lock.unlock();
    acquire(arrived);
  }
  return clock_;
}

std::uint64_t Checker::tick() {
  auto next = std::make_shared<VectorClock>(*clock_);
  const std::uint64_t stamp = ++next->stamps[place_];
  clock_ = std::move(next);
  return stamp;
}

VectorClock Checker::release() {
  VectorClock known = *clock();
  known.blind_until = is_blind() ? meetings_->phase() + 1 : 0;
  return known;
}

void Checker::acquire(const VectorClock& other) {
  if (other.blind_until > meetings_->phase()) {
    notice();
  }
  VectorClock joined = *clock_;
  joined.join(other);
  if (joined.stamps != clock_->stamps) {
    clock_ = std::make_shared<VectorClock>(joined);
  }
}

} // namespace farside::check
