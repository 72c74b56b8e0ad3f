#include "transport/progress/progress_thread.hpp"

#include "core/os/thread.hpp"
#include "transport/progress/engine.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <mutex>

namespace farside::transport {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How long after the program's last poll the thread takes over. Each look costs the program some
/// tens of microseconds, so they grow as rare as `batch_delay` allows while they find nothing.
constexpr std::chrono::microseconds least_patience = 200us;
constexpr std::chrono::microseconds most_patience = 3ms;
/// The further contexts have no wait objects of ours, so it looks at those that need it this often.
constexpr auto help_period = 400us;
/// For work that no wait object announces: a full peer, or a lock that another process holds.
constexpr auto nap_with_work = 50us;
/// Where no descriptor announces a request, half of this is what one waits on an idle target.
constexpr auto longest_blind_nap = 1200us;
/// Where one does, but some other work of the back end's goes unannounced.
constexpr auto longest_nap = 16ms;
/// Requests come in bursts, and a wake-up costs more than this.
constexpr auto linger = 30us;

thread_local bool is_progress_thread = false;

/// Since Linux 6.12, a short slice lets a waking thread take the core from one that computes.
/// Older kernels ignore it.
void ask_for_short_slices() noexcept {
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 &&
      attributes.policy == SCHED_OTHER) {
    attributes.runtime = std::chrono::nanoseconds{100us}.count();
    ::syscall(SYS_sched_setattr, 0, &attributes, 0);
  }
}

} // namespace

bool on_progress_thread() noexcept { return is_progress_thread; }

ProgressThread::ProgressThread(Engine& engine)
    : engine_{engine}, bell_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)} {
  if (!bell_) {
    fail(ErrorCode::system, "cannot make an eventfd for the progress thread: ", errno_text(errno));
  }
  thread_ = start_thread("farside-serve", [this] { run(); });
}

ProgressThread::~ProgressThread() {
  stopping_ = true;
  wake();
  thread_.join();
}

void ProgressThread::wake() noexcept { ::eventfd_write(bell_.get(), 1); }

void ProgressThread::run() noexcept {
  is_progress_thread = true;
  ask_for_short_slices();

  while (!stopping_) {
    try {
      help_contexts();
      if (polled_.exchange(false, std::memory_order_relaxed)) {
        stand_aside();
      } else {
        serve();
        sleep();
      }
    } catch (const std::exception& error) {
      std::string message;
      note_failure(message, "the progress thread: ", error.what());
      warn(message);
      std::this_thread::sleep_for(1s);
    }
  }
}

void ProgressThread::help_contexts() {
  if (!engine_.has_entrusted()) {
    return;
  }
  if (const TimePoint now = Clock::now(); now >= next_help()) {
    last_help_ = engine_.help_contexts(last_help_) ? std::optional{now} : std::nullopt;
  }
}

ProgressThread::TimePoint ProgressThread::next_help() const noexcept {
  return !engine_.has_entrusted() ? TimePoint::max()
         : last_help_             ? *last_help_ + help_period
                                  : TimePoint{};
}

void ProgressThread::stand_aside() {
  const std::chrono::microseconds delay = engine_.settings().batch_delay;
  patience_ = std::clamp(2 * patience_, least_patience,
                         delay != 0us ? std::min(delay, most_patience) : most_patience);
  std::this_thread::sleep_until(
      std::min(last_poll_.load(std::memory_order_relaxed) + patience_, next_help()));
  const TimePoint last_poll = last_poll_.load(std::memory_order_relaxed);
  if (Clock::now() - last_poll > least_patience && engine_.serve(last_poll)) {
    patience_ = {}; // somebody has had to wait
  }
}

void ProgressThread::serve() {
  if (!engine_.serve()) {
    return;
  }
  last_nap_ = {};
  for (auto last = Clock::now(); !stopping_ && !polled_.load(std::memory_order_relaxed);) {
    help_contexts();
    if (engine_.serve()) {
      last = Clock::now();
    } else if (engine_.is_crowded() || Clock::now() - last > linger) {
      return;
    }
  }
}

/// While nothing comes, naps double until looking costs a third of a percent of a core.
std::chrono::nanoseconds ProgressThread::next_nap(std::chrono::nanoseconds longest) noexcept {
  timespec clock{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &clock);
  const auto cpu = std::chrono::seconds{clock.tv_sec} + std::chrono::nanoseconds{clock.tv_nsec};
  const auto affordable = 300 * (cpu - std::exchange(cpu_at_last_nap_, cpu));
  last_nap_ = std::clamp<std::chrono::nanoseconds>(std::min(2 * last_nap_, affordable),
                                                   nap_with_work, longest);
  return last_nap_;
}

void ProgressThread::sleep() {
  std::array<pollfd, 3> waits{{{bell_.get(), POLLIN, 0}, {-1, POLLIN, 0}, {-1, POLLIN, 0}}};
  Worker& worker = engine_.first_worker();
  std::unique_lock lock{worker.lock, std::try_to_lock};
  if (!lock) {
    std::this_thread::sleep_for(nap_with_work);
    return;
  }
  const TimePoint due = std::min(
      worker.send_overdue(engine_.settings().batch_delay).value_or(TimePoint::max()), next_help());
  bool ready = worker.has_chores() || engine_.directory().has_work();
  bool has_work = engine_.server().has_parked();
  bool blind = false;
  bool naps = false;
  worker.for_each_lane([&](Lane& lane) {
    const int descriptor = lane.channel().wait_descriptor();
    waits[1 + static_cast<std::size_t>(lane.via())].fd = descriptor;
    blind |= descriptor < 0;
    naps |= descriptor < 0 || !lane.channel().announces_all_work();
    has_work |= lane.outbox().has_backlog() || lane.is_feeding();
    ready = ready || lane.has_alarm() || (descriptor >= 0 && !lane.channel().arm());
  });
  asleep_ = !ready;
  lock.unlock();
  if (ready) {
    ::sched_yield(); // a back end may stay ready while it waits for a peer
    return;
  }

  std::chrono::nanoseconds nap = has_work ? nap_with_work
                                 : naps   ? next_nap(blind ? longest_blind_nap : longest_nap)
                                          : std::chrono::nanoseconds::max();
  if (due != TimePoint::max()) {
    nap = std::clamp<std::chrono::nanoseconds>(due - Clock::now(), 0ns, nap);
  }
  const timespec limit{nap / 1s, (nap % 1s).count()};
  ::ppoll(waits.data(), waits.size(), nap != std::chrono::nanoseconds::max() ? &limit : nullptr,
          nullptr);
  if (waits[1 + static_cast<std::size_t>(Via::network)].revents != 0) {
    last_nap_ = {}; // what came may leave work behind, even if it completes nothing
  }
  if (eventfd_t rings = 0; waits[0].revents != 0) {
    ::eventfd_read(bell_.get(), &rings);
  }
  if (lock.try_lock()) { // else the holder rings once more, which is harmless
    asleep_ = false;
  }
}

} // namespace farside::transport
