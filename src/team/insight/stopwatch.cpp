#include "team/insight/stopwatch.hpp"

#include "core/os/thread_number.hpp"

#include <utility>

namespace farside::team {
namespace {

using profile::CallKind;

/// What this thread has sent since it last waited, and when its last test of a request ended.
struct Recent {
  profile::Volume sent;
  Action action = Action::put;
  profile::Clock::time_point tested;
};
constinit thread_local Recent recent;

/// Up to here an operation takes little longer than an empty round trip.
constexpr std::size_t longest_single = 4096;
/// A program that takes longer between two tests has done something else. The drop-in's MPI_Wait
/// is such a loop, with the host's progress in the pauses.
constexpr std::chrono::microseconds longest_pause{200};

CallKind single_kind(Action action) noexcept {
  return action == Action::get   ? CallKind::single_get
         : action == Action::put ? CallKind::single_put
                                 : CallKind::single_atomic;
}

} // namespace

Stopwatch::Stopwatch(profile::Log* log, CallKind kind, From from) noexcept
    : log_{witness_.is_outermost() ? log : nullptr}, kind_{kind} {
  if (log_ != nullptr && from == From::now) {
    start_ = profile::Clock::now();
  }
}

Stopwatch::~Stopwatch() {
  const auto start = start_ ? start_ : witness_.first_wait;
  if (log_ == nullptr || !start) {
    return;
  }
  profile::Log::Call call{kind_,        *start, profile::Clock::now(),
                          {.calls = 1}, owner_, number_this_thread()};
  bool waited = witness_.first_wait.has_value();
  if (is_test_) {
    waited = recent.sent.operations != 0;
    call.cost.calls = waited ? 1 : 0;
    call.start = call.start - recent.tested < longest_pause ? recent.tested : call.start;
  }
  recent.tested = is_test_ ? call.end : profile::Clock::time_point{};
  if ((waited && kind_ != CallKind::issue) || kind_ == CallKind::fence) {
    const profile::Volume sent = std::exchange(recent.sent, {});
    call.cost.operations = sent.operations;
    call.cost.bytes = sent.bytes;
    call.cost.round_trips = is_idle(kind_) || is_near_ ? 0 : 1;
    if (kind_ == CallKind::flush && sent.operations == 1 && sent.bytes <= longest_single) {
      call.kind = single_kind(recent.action);
    }
  }
  log_->record(call);
}

void Stopwatch::note_sent(Action action, std::size_t each, std::size_t count) noexcept {
  recent.sent += {count, count * each};
  recent.action = action;
}

} // namespace farside::team
