#include "team/handles.hpp"
#include "window/access/request_state.hpp"

#include <sched.h>

#include <algorithm>
#include <cstring>

namespace farside {
namespace detail {

RequestPool::~RequestPool() {
  while (free_ != nullptr) {
    delete std::exchange(free_, free_->next_free_);
  }
}

RequestState& RequestPool::take() {
  std::unique_lock lock{lock_};
  if (free_ != nullptr) {
    return *std::exchange(free_, free_->next_free_);
  }
  lock.unlock();
  return *new RequestState;
}

void RequestPool::give_back(RequestState& request) noexcept {
  const std::scoped_lock lock{lock_};
  request.next_free_ = std::exchange(free_, &request);
}

Request RequestState::start(Port& port, const Operation& operation, Completion completion,
                            bool keeps_values) {
  RequestState& state = port.requests().take();
  state.word_.store(0, std::memory_order_relaxed);
  auto request = Access::wrap<Request>(&state);
  state.window_ = port.parts().lifetime.lock();
  state.port_ = &port;
  state.completion_ = completion;
  Operation& kept = state.operation_ = operation;
  auto copy = state.layouts_.begin();
  for (const Layout** layout : {&kept.source_layout, &kept.target_layout, &kept.result_layout}) {
    if (*layout != nullptr) {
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

void RequestState::issue() {
  // Nobody else acts on the word until the owner lets go, which it cannot do before this returns.
  // So the count may touch 0 between two pieces.
  failure_.reset();
  failure_seen_ = false;
  tests_ = 0;
  port_->issue(operation_, this, completion_);
}

void RequestState::restart() {
  if (!is_complete()) {
    fail(ErrorCode::synchronization, "a request on ", health().title(),
         " cannot restart before it is complete");
  }
  issue();
}

bool RequestState::settle(const transport::Failure* failure) noexcept {
  if (failure != nullptr && !failure_) {
    failure_ = *failure;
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

void RequestState::release() noexcept {
  if (is_complete() || word_.fetch_or(released, std::memory_order_acq_rel) < piece) {
    recycle();
  }
}

void RequestState::then(std::function<void(Request)> callback) {
  callback_ = std::move(callback);
  // The callback may run, and drop the last reference, as soon as the word says that there is one.
  const std::shared_ptr<const void> window = window_;
  transport::Worker& worker = port_->worker();
  transport::Engine& engine = courier().engine();
  transport::Peer& peer = courier().roster().peer(operation_.target.rank);
  if (word_.fetch_or(has_callback, std::memory_order_acq_rel) < piece) {
    worker.defer(*this);
    worker.run_chores();
  } else {
    engine.watch(peer); // nobody will wait, and so become suspicious
    const std::scoped_lock lock{worker.lock};
    worker.for_each_lane([](transport::Lane& lane) { lane.send_open_batches(); });
    engine.hand_over(worker);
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
  if (failure_ && !failure_seen_ && failure_->code == ErrorCode::out_of_range) {
    health().keep(health().error_from(*failure_, operation_.target.rank, "a request"));
  }
  layouts_ = {};
  // This may be the window's last holder, and then the pool ends here, and this request with it.
  const std::shared_ptr<const void> window = std::move(window_);
  port_->requests().give_back(*this);
}

void RequestState::throw_failure() {
  if (failure_) [[unlikely]] {
    failure_seen_ = true;
    throw health().error_from(*failure_, operation_.target.rank, "a request");
  }
}

void RequestState::nudge(bool suspicious) {
  /// A program that only tests must also come to hear of a dead peer.
  constexpr unsigned trusting_tests = 1000;
  transport::Engine& engine = courier().engine();
  if (suspicious || ++tests_ > trusting_tests) {
    engine.watch(courier().roster().peer(operation_.target.rank));
  }
  if (health().is_revoked()) {
    FirstError{}.run([this] { health().check_usable(); }); // which fails what is in flight
  }
  if (!engine.progress_and_serve(port_->worker()) && engine.is_crowded()) {
    ::sched_yield();
  }
}

transport::Wait RequestState::start_waiting() const noexcept {
  return {courier().engine(), port_->worker()};
}

std::string RequestState::describe() const {
  return text(courier().describe("a request"), " waits for rank ", operation_.target.rank,
              ", with ", word_ / piece, " pieces of its operation outstanding");
}

void RequestState::wait() {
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
  if (!state_->is_complete()) {
    state_->nudge(false);
    if (!state_->is_complete()) {
      return false;
    }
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
  for (transport::Wait wait = lead.start_waiting();; wait.step([&] { return lead.describe(); })) {
    for (std::size_t index = 0; index < requests.size(); ++index) {
      detail::RequestState* const state = Access::state(requests[index]);
      if (state == nullptr) {
        continue;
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
