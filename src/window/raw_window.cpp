#include "team/access.hpp"
#include "window/creation.hpp"

#include <farside/raw_window.hpp>

#include <exception>

namespace farside {

using detail::Access;
using detail::create_window;
using detail::WindowState;

RawWindow RawWindow::allocate(const Team& team, std::size_t bytes, const WindowOptions& options) {
  return RawWindow{create_window(Access::state(team), Flavor::allocated, nullptr, bytes, options)};
}

RawWindow RawWindow::allocate_shared(const Team& team, std::size_t bytes,
                                     const WindowOptions& options) {
  return RawWindow{create_window(Access::state(team), Flavor::shared, nullptr, bytes, options)};
}

RawWindow RawWindow::create(const Team& team, void* base, std::size_t bytes,
                            const WindowOptions& options) {
  return RawWindow{create_window(Access::state(team), Flavor::created, base, bytes, options)};
}

RawWindow RawWindow::create_dynamic(const Team& team, const WindowOptions& options) {
  return RawWindow{create_window(Access::state(team), Flavor::dynamic, nullptr, 0, options)};
}

RawWindow::RawWindow(std::shared_ptr<WindowState> state) noexcept
    : RawView{&state->default_port()}, state_{std::move(state)} {}

RawWindow::RawWindow(RawWindow&& other) noexcept
    : RawView{std::exchange(other.port_, &detail::closed_port)}, state_{std::move(other.state_)} {}

RawWindow& RawWindow::operator=(RawWindow&& other) noexcept {
  RawWindow old{std::move(other)};
  std::swap(port_, old.port_);
  std::swap(state_, old.state_);
  return *this;
}

RawWindow::~RawWindow() {
  if (state_ && state_->is_unwinding()) {
    state_->abandon();
  }
  try {
    free();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::revoked) { // which the program has heard of, or has done itself
      warn(error.what());
    }
  } catch (const std::exception& error) {
    warn(error.what());
  }
}

void RawWindow::free() {
  port_ = &detail::closed_port;
  if (const auto state = std::exchange(state_, nullptr)) {
    FirstError errors;
    errors.run([&] { state->free("free"); });
    state->unmap();
    errors.rethrow();
  }
}

WindowState& RawWindow::state() const {
  if (!state_) [[unlikely]] {
    detail::fail_empty_window();
  }
  return *state_;
}

void RawWindow::revoke() const { state().revoke(); }
Team RawWindow::team() const { return Access::wrap<Team>(state().team()); }
Flavor RawWindow::flavor() const { return state().segments().flavor; }
bool RawWindow::uses_nic_atomics() const { return state().segments().nic.has_value(); }
std::span<std::byte> RawWindow::local() const { return state().own().memory; }
void RawWindow::rename(const std::string& name) const { state().rename(name); }

Path RawWindow::path(int rank) const {
  state().roster().check(rank);
  return state_->segments().path(rank);
}

std::size_t RawWindow::size(int rank) const {
  state().roster().check(rank);
  return state_->segments().sizes[rank];
}

std::size_t RawWindow::unit(int rank) const {
  state().roster().check(rank);
  return state_->segments().units[rank];
}

std::size_t RawWindow::common_unit() const {
  const auto& units = state().segments().units;
  return units.is_uniform() ? units[0] : 0;
}

std::span<std::byte> RawWindow::shared_segment(int rank) const {
  const detail::Segments& segments = state().segments();
  if (rank == any_rank) {
    const auto first =
        std::find_if(segments.nearby.begin(), segments.nearby.end(),
                     [](const detail::Segment& each) { return !each.memory.empty(); });
    return first == segments.nearby.end() ? std::span<std::byte>{} : first->memory;
  }
  state_->roster().check(rank);
  const detail::Segment* const segment = segments.find(rank);
  return segment == nullptr ? std::span<std::byte>{} : segment->memory;
}

RawView RawWindow::on(const Context& context) const {
  const detail::ContextLease& lease = *Access::state(context);
  state().check_usable();
  if (lease.process.get() != &state_->process()) {
    fail(ErrorCode::invalid_argument, "the context is of a runtime that has shut down");
  }
  return RawView{&state_->gates().port(lease.worker)};
}

namespace {

detail::Service& dynamic_service(WindowState& window, const char* call) {
  if (window.segments().flavor != Flavor::dynamic) {
    fail(ErrorCode::invalid_argument, window.courier().describe(call), " needs a dynamic window");
  }
  return window.service();
}

} // namespace

std::uint64_t RawWindow::attach(void* base, std::size_t bytes, std::size_t unit) const {
  state().check_usable();
  if (unit == 0 || (base == nullptr && bytes != 0) ||
      bytes > INT64_MAX - reinterpret_cast<std::uintptr_t>(base)) {
    fail(ErrorCode::invalid_argument, "cannot attach ", bytes, " bytes at address ",
         reinterpret_cast<std::uintptr_t>(base), " with a unit of ", unit);
  }
  return dynamic_service(*state_, "attach").attach({static_cast<std::byte*>(base), bytes}, unit);
}

void RawWindow::detach(const void* base) const { dynamic_service(state(), "detach").detach(base); }

void RawWindow::fence() const { state().fence(); }

void RawWindow::sync() const {
  state().check_usable();
  state_->poll();
  state_->engine().show_order_with_server();
  detail::full_fence();
}

Lock RawWindow::lock(int rank, LockOptions options) const {
  state().locks().lock(rank, options);
  return {state_.get(), rank};
}

Lock RawWindow::lock_all() const { return lock_all({}); }

Lock RawWindow::lock_all(LockAllOptions options) const {
  state().locks().lock_all(options);
  return {state_.get(), no_rank};
}

void RawWindow::unlock(int rank) const { state().locks().unlock(rank); }
void RawWindow::unlock_all() const { state().locks().unlock_all(); }

void RawWindow::post(std::span<const int> origins) const {
  state().check_usable();
  state_->epochs().post(origins);
}

void RawWindow::wait() const {
  state().check_usable();
  state_->epochs().wait();
}

bool RawWindow::test() const {
  sync();
  return state_->epochs().test();
}

void RawWindow::start(std::span<const int> targets) const {
  state().check_usable();
  state_->epochs().start(targets);
}

void RawWindow::complete() const { state().complete_epoch(); }

void Lock::unlock() {
  if (window_ == nullptr) {
    fail(ErrorCode::synchronization, "this Lock holds nothing: it has been unlocked or detached");
  }
  detail::Locks& locks = std::exchange(window_, nullptr)->locks();
  if (rank_ == no_rank) {
    locks.unlock_all();
  } else {
    locks.unlock(rank_);
  }
}

void Lock::unlock_quietly() noexcept {
  WindowState& window = *window_;
  try {
    unlock();
  } catch (const Error& error) {
    window.keep(error);
  } catch (const std::exception& error) {
    warn(error.what());
  }
}

} // namespace farside
