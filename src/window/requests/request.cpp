#include "core/front_end/calls.hpp"
#include "team/handles.hpp"
#include "team/insight/stopwatch.hpp"
#include "window/functions/caller.hpp"
#include "window/requests/request_state.hpp"

#include <sched.h>

#include <algorithm>
#include <cstring>

namespace farside {
namespace detail {

RequestState* RequestPool::take() noexcept {
  RequestState* taken = nullptr;
  lock_.run([&] {
    taken = free_;
    free_ = taken != nullptr ? taken->next_free_ : nullptr;
    return true;
  });
  return taken;
}

void RequestPool::give_back(RequestState& request) noexcept {
  if (!lock_.run([&] {
        if (!closed_) {
          request.next_free_ = std::exchange(free_, &request);
        }
        return !closed_;
      })) {
    delete &request;
  }
}

void RequestPool::close() noexcept {
  const std::scoped_lock lock{lock_};
  closed_ = true;
  while (free_ != nullptr) {
    delete std::exchange(free_, free_->next_free_);
  }
}

[[gnu::always_inline]] inline Request RequestState::make(Port& port, Completion completion) {
  RequestState* state = port.requests().take();
  if (state == nullptr) [[unlikely]] {
    state = new RequestState;
    state->window_ = port.parts().lifetime.lock();
    state->port_ = &port;
  }
  state->word_.store(0, std::memory_order_relaxed);
  state->completion_ = completion;
  return Access::wrap<Request>(state);
}

Request RequestState::start(Port& port, const Operation& operation, Completion completion,
                            bool keeps_values) {
  Request request = make(port, completion);
  RequestState& state = *Access::state(request);
  Operation& kept = state.operation_ = operation;
  if (operation.source_layout == nullptr && operation.target_layout == nullptr &&
      operation.result_layout == nullptr && !keeps_values) [[likely]] {
    port.issue(operation, &state, completion); // a load from the fresh copy would wait for it
    return request;
  }
  auto copy = state.layouts_.begin();
  for (const Layout** layout : {&kept.source_layout, &kept.target_layout, &kept.result_layout}) {
    if (*layout != nullptr) {
      state.has_layouts_ = true;
      *layout = &(*copy++ = **layout);
    }
  }
  if (keeps_values) {
    kept.source = std::memcpy(state.value_.data(), operation.source, operation.bytes);
    if (operation.expected != nullptr) {
      kept.expected = std::memcpy(state.expected_.data(), operation.expected, operation.bytes);
    }
  }
  state.issue();
  return request;
}

Request RequestState::start(Port& port, const ListOperation& operation, Completion completion) {
  const Port::Parts& parts = port.parts();
  parts.health.check_usable();
  const ListCheck check{name_of(operation.action), parts.segments, parts.courier.roster(),
                        parts.health};
  check.buffers(operation);
  auto list = std::make_unique<List>();
  list->targets = check.sorted(operation.targets, operation.element_bytes);
  list->operation = operation;
  list->operation.targets = {};
  if (operation.one_operand) {
    list->operation.source = list->source = copy_bytes(operation.source);
    list->operation.expected = list->expected = copy_bytes(operation.expected);
  }
  Request request = make(port, completion);
  RequestState& state = *Access::state(request);
  for (const SortedList::Share& share : list->targets->shares()) {
    list->shares.emplace_back(state, share.rank);
  }
  state.list_ = std::move(list);
  state.issue();
  return request;
}

Request RequestState::start(Caller& caller, const Call& call, Delivery delivery) {
  Request request = make(static_cast<Port&>(caller.port()), Completion::remote);
  RequestState& state = *Access::state(request);
  state.is_call_ = true;
  state.operation_.target.rank = call.target.rank;
  caller.issue_awaited(call, state, delivery);
  return request;
}

void RequestState::issue() {
  // Nobody else acts on the word until the owner lets go, which it cannot do before this returns.
  // So the count may touch 0 between two pieces.
  if (!list_) [[likely]] {
    return port_->issue(operation_, this, completion_);
  }
  auto tracker = list_->shares.begin();
  for (const SortedList::Share& share : list_->targets->shares()) {
    port_->issue_share(list_->operation, share.rank,
                       list_->targets->elements(share, list_->operation), &*tracker++, completion_);
  }
  complete_direct();
}

void RequestState::restart() {
  if (is_call_) {
    fail(ErrorCode::unsupported,
         "the request of a remote function cannot restart: it does not keep "
         "the arguments");
  }
  if (!is_complete()) {
    fail(ErrorCode::synchronization, "a request on ", health().title(),
         " cannot restart before it is complete");
  }
  health().check_usable();
  forget_outcome();
  issue();
}

bool RequestState::settle_at(int rank, const transport::Failure* failure) noexcept {
  if (failure != nullptr && !failure_) {
    failure_ = *failure;
    failed_rank_ = rank;
  }
  transport::Worker& worker = port_->worker(); // after the next line this may be somebody else's
  const std::uint64_t before = word_.fetch_sub(piece, std::memory_order_acq_rel);
  if (failure != nullptr && (before & released) != 0) {
    failure_seen_ = true; // by the stream, as we return false
  }
  if (before < 2 * piece && before != piece) {
    worker.defer(*this);
  }
  return (before & released) == 0;
}

template <class Visit> void RequestState::for_each_awaited(Visit visit) const {
  if (!list_) {
    return visit(operation_.target.rank);
  }
  for (const Share& share : list_->shares) {
    if (share.pieces.load(std::memory_order_relaxed) != 0) {
      visit(share.rank);
    }
  }
}

void RequestState::demand_from(Inspector& checking) const {
  if (!list_) {
    return checking.complete(*port_, operation_.target.rank, completion_, this);
  }
  for (const Share& share : list_->shares) {
    checking.complete(*port_, share.rank, completion_, &share);
  }
}

void RequestState::watch_awaited() const noexcept {
  for_each_awaited([this](int rank) { courier().engine().watch(courier().roster().peer(rank)); });
}

void RequestState::release() noexcept {
  if (is_complete() || word_.fetch_or(released, std::memory_order_acq_rel) < piece) {
    recycle();
  }
}

void RequestState::then(std::function<void(Request)> callback) {
  demand();
  callback_ = std::move(callback);
  // The callback may run, and drop the last reference, as soon as the word says that there is one.
  const std::shared_ptr<const void> window = window_;
  transport::Worker& worker = port_->worker();
  transport::Engine& engine = courier().engine();
  if (!is_complete()) {
    watch_awaited(); // nobody will wait, and so become suspicious
  }
  if (word_.fetch_or(has_callback, std::memory_order_acq_rel) < piece) {
    worker.defer(*this);
    worker.run_chores();
  } else {
    const std::scoped_lock lock{worker.lock};
    worker.send_unsent();
    engine.entrust(worker);
  }
}

void RequestState::run() noexcept {
  if ((word_.exchange(0, std::memory_order_acquire) & has_callback) == 0) {
    recycle();
    return;
  }
  // The callback owns the request from here, and may give it another callback.
  const std::function<void(Request)> callback = std::exchange(callback_, nullptr);
  try {
    callback(Access::wrap<Request>(this));
  } catch (const std::exception& error) {
    warn(text("a request's callback threw: ", error.what()));
  } catch (...) {
    warn("a request's callback threw an exception of unknown type");
  }
}

void RequestState::recycle() noexcept {
  // A flush finds a lost rank or a revocation by itself, but not a refusal that was ours to tell.
  if (failure_ && !failure_seen_ &&
      (failure_->code == ErrorCode::out_of_range || failure_->code == ErrorCode::function_failed)) {
    health().keep(health().error_from(*failure_, failed_rank_, "a request"));
  }
  forget_outcome();
  if (std::exchange(has_layouts_, false)) {
    layouts_ = {};
  }
  list_.reset();
  is_call_ = false;
  maker_ = nullptr;
  port_->requests().give_back(*this);
}

void RequestState::throw_failure() {
  if (failure_) [[unlikely]] {
    failure_seen_ = true;
    health().raise(health().error_from(*failure_, failed_rank_, "a request"));
  }
}

void RequestState::nudge(bool suspicious) {
  /// A program that only tests must also come to hear of a dead peer.
  constexpr unsigned trusting_tests = 1000;
  transport::Engine& engine = courier().engine();
  if (suspicious || ++tests_ > trusting_tests) {
    watch_awaited();
  }
  if (health().is_revoked()) {
    FirstError{}.run([this] { health().check_usable(); }); // which fails what is in flight
  }
  if (!engine.progress_and_serve(port_->worker()) && engine.is_crowded()) {
    ::sched_yield();
  }
}

void RequestState::check_may_wait() const {
  if (is_call_ && Caller::is_inside_function() && !is_complete()) {
    fail(ErrorCode::synchronization,
         "a remote function cannot wait for another, which might have to run after it");
  }
}

transport::Wait RequestState::start_waiting() const noexcept {
  return {courier().engine(), port_->worker()};
}

std::string RequestState::describe() const {
  std::vector<int> ranks;
  for_each_awaited([&](int rank) { ranks.push_back(rank); });
  const std::string request = maker_ != nullptr ? text("the request of ", maker_) : "a request";
  return text(courier().describe(request.c_str()), " waits for rank ", team::list_ranks(ranks),
              ", with ", word_ / piece, " pieces of its operation outstanding");
}

void RequestState::note_vain_test() {
  using Clock = transport::Wait::Clock;
  constexpr unsigned tests_per_look = 32;
  const std::chrono::milliseconds limit = courier().engine().settings().stall_warning;
  if (tests_ % tests_per_look != 0 || limit.count() == 0) {
    return;
  }
  const Clock::time_point now = Clock::now();
  if (tested_since_ == Clock::time_point{}) {
    tested_since_ = now;
  } else if (const Clock::duration waited = now - tested_since_; waited >= limit) {
    tested_since_ = Clock::time_point::max();
    transport::report_stall(waited, describe());
  }
}

bool RequestState::test() {
  std::optional<team::Stopwatch> watch;
  if (profile::Log* const log = observers().log.get()) [[unlikely]] {
    watch.emplace(log, profile::CallKind::request).note_test();
  }
  demand();
  nudge(false);
  if (is_complete()) {
    return true;
  }
  note_vain_test();
  return false;
}

void name_request(Request& request, const char* call) noexcept {
  Access::state(request)->name(call);
}

void RequestState::wait() {
  if (is_complete()) {
    return throw_failure();
  }
  check_may_wait();
  std::optional<team::Stopwatch> watch;
  if (profile::Log* const log = observers().log.get()) [[unlikely]] {
    watch.emplace(log, profile::CallKind::request);
  }
  demand();
  for (transport::Wait wait = start_waiting(); !is_complete();) {
    if (wait.is_slow()) {
      nudge(true);
    }
    wait.step([this] { return describe(); });
  }
  throw_failure();
}

} // namespace detail

namespace {

detail::RequestState& state_for(detail::RequestState* state, const char* call) {
  if (state == nullptr) {
    fail(ErrorCode::invalid_argument, "cannot ", call, " an empty request");
  }
  return *state;
}

} // namespace

bool Request::test() {
  if (state_ == nullptr) {
    return true;
  }
  if (!state_->is_complete() && !state_->test()) {
    return false;
  }
  state_->throw_failure();
  return true;
}

void Request::wait() {
  if (state_ != nullptr) {
    state_->wait();
  }
}

void Request::release() noexcept {
  if (state_ != nullptr) {
    std::exchange(state_, nullptr)->release();
  }
}

void Request::restart() { state_for(state_, "restart").restart(); }

void Request::then(std::function<void(Request)> callback) && {
  detail::RequestState& state = state_for(state_, "give a callback to");
  if (!callback) {
    fail(ErrorCode::invalid_argument, "a request's callback must not be empty");
  }
  state_ = nullptr;
  state.then(std::move(callback));
}

void wait_all(std::span<Request> requests) {
  FirstError errors;
  for (Request& request : requests) {
    errors.run([&] { request.wait(); });
  }
  errors.rethrow();
}

std::size_t wait_any(std::span<Request> requests) {
  using detail::Access;
  const auto first = std::find_if(requests.begin(), requests.end(), [](const Request& request) {
    return static_cast<bool>(request);
  });
  if (first == requests.end()) {
    return requests.size();
  }
  const detail::RequestState& lead = *Access::state(*first);
  std::optional<team::Stopwatch> watch;
  if (profile::Log* const log = lead.observers().log.get()) [[unlikely]] {
    watch.emplace(log, profile::CallKind::request, team::Stopwatch::From::first_wait);
  }
  for (transport::Wait wait = lead.start_waiting();; wait.step([&] { return lead.describe(); })) {
    for (std::size_t index = 0; index < requests.size(); ++index) {
      detail::RequestState* const state = Access::state(requests[index]);
      if (state == nullptr) {
        continue;
      }
      state->check_may_wait();
      if (!state->is_complete()) {
        state->demand();
      }
      if (!state->is_complete() && (wait.is_slow() || !state->shares_worker_with(lead))) {
        state->nudge(wait.is_slow());
      }
      if (state->is_complete()) {
        return index;
      }
    }
  }
}

} // namespace farside
