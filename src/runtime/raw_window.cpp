#include "core/front_end/calls.hpp"
#include "runtime/process.hpp"
#include "sync/fence.hpp"
#include "team/handles.hpp"
#include "window/reduction.hpp"

#include <farside/raw_window.hpp>

#include <exception>

namespace farside {

using detail::Access;
using detail::process_of;
using detail::WindowState;

namespace {

WindowState& usable(WindowState& window, const char* call = __builtin_FUNCTION()) {
  window.parts.health.check_usable(call);
  return window;
}

/// The segments of a window that has that rank.
const detail::Segments& segments_with(const WindowState& window, int rank,
                                      const char* call = __builtin_FUNCTION()) {
  window.parts.health.check_rank(rank, call);
  return window.parts.segments;
}

detail::ExposedMemory& regions_of(WindowState& window, const char* call) {
  if (window.parts.segments.flavor != Flavor::dynamic) {
    fail(ErrorCode::invalid_argument, window.parts.courier.describe(call),
         " needs a dynamic window");
  }
  return window.parts.exposed;
}

using check::WindowCheck;
using profile::CallKind;

/// A call that may wait. `rank` is the one whose lock it takes or gives back, or `any_rank`.
struct Waiting {
  CallKind kind;
  int rank = no_rank;
};

/// Null inside a remote function too, for which the checker may be waiting.
WindowCheck* check_of(const WindowState& window) noexcept {
  return window.check && !detail::Caller::is_inside_function() ? window.check.get() : nullptr;
}

template <class Work> [[gnu::noinline]] auto observe(WindowState& window, Waiting call, Work work) {
  using team::Stopwatch;
  const detail::Segments& segments = window.parts.segments;
  const team::Roster& roster = window.parts.courier.roster();
  const bool is_near = call.rank == any_rank
                           ? roster.node_ranks.size() == static_cast<std::size_t>(roster.size())
                           : segments.find(call.rank) != nullptr;
  Stopwatch watch{window.parts.observers.log.get(), call.kind,
                  is_near ? Stopwatch::From::first_wait : Stopwatch::From::now};
  if (call.kind == CallKind::lock) {
    watch.note_lock(roster.has(call.rank) ? std::optional{window.job_ranks.of(call.rank)}
                                          : std::nullopt,
                    is_near);
  }
  return work(window, check_of(window));
}

/// Returns `work(window, checking)`, whose second argument is null but in the checking mode.
template <class Work>
[[gnu::always_inline]] inline auto observed(WindowState& window, Waiting call, Work work) {
  if (window.is_observed) [[unlikely]] {
    return observe(window, call, work);
  }
  return work(window, nullptr);
}

sync::Signals::Match wait_for_signal(WindowState& window, sync::Signals::Conditions conditions) {
  return observed(window, {CallKind::signal}, [=](WindowState& self, WindowCheck* checking) {
    const sync::Signals::Match match = self.signals.wait(conditions);
    if (checking != nullptr) {
      checking->after_notice();
    }
    return match;
  });
}

/// Passes on the outcome of a look at a signal or an epoch.
template <class Outcome> Outcome after_test(const WindowState& window, Outcome outcome) {
  if (WindowCheck* const checking = check_of(window)) [[unlikely]] {
    checking->after_notice();
  }
  return outcome;
}

void unlock_rank(WindowState& window, int rank) {
  observed(window, {CallKind::unlock, rank}, [rank](WindowState& self, WindowCheck* checking) {
    if (checking != nullptr) {
      checking->before_unlock(rank);
    }
    self.locks.unlock(rank);
  });
}

void unlock_all_ranks(WindowState& window) {
  observed(window, {CallKind::unlock, any_rank}, [](WindowState& self, WindowCheck* checking) {
    if (checking != nullptr) {
      checking->before_unlock_all();
    }
    self.locks.unlock_all();
  });
}

} // namespace

void detail::set_dialect(const RawWindow& window, Dialect dialect, std::size_t unit) noexcept {
  Access::state(window)->parts.health.vocabulary.set(dialect, unit);
}

std::string detail::title_of(const RawWindow& window) {
  return window ? Access::state(window)->parts.health.title() : std::string{};
}

RawWindow RawWindow::make(const Team& team, Flavor flavor, void* base, std::size_t bytes,
                          const WindowOptions& options, detail::Elements elements) {
  const auto& state = Access::state(team);
  return RawWindow{process_of(*state).make_window(
      state, flavor, {static_cast<std::byte*>(base), bytes}, options, elements)};
}

void RawWindow::count_in(std::size_t element_bytes) const noexcept {
  if (state_) {
    detail::set_dialect(*this, Dialect::native, element_bytes);
  }
}

RawWindow RawWindow::allocate(const Team& team, std::size_t bytes, const WindowOptions& options) {
  return make(team, Flavor::allocated, nullptr, bytes, options);
}

RawWindow RawWindow::allocate_shared(const Team& team, std::size_t bytes,
                                     const WindowOptions& options) {
  return make(team, Flavor::shared, nullptr, bytes, options);
}

RawWindow RawWindow::create(const Team& team, void* base, std::size_t bytes,
                            const WindowOptions& options) {
  return make(team, Flavor::created, base, bytes, options);
}

RawWindow RawWindow::create_dynamic(const Team& team, const WindowOptions& options) {
  return make(team, Flavor::dynamic, nullptr, 0, options);
}

RawWindow::RawWindow(std::shared_ptr<WindowState> state) noexcept
    : RawView{&state->parts.ports.first()}, state_{std::move(state)} {}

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
    process_of(*state_->parts.team).abandon(*state_);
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
    errors.run([&] { process_of(*state->parts.team).free(*state, "free"); });
    state->unmap();
    errors.rethrow();
  }
}

WindowState& RawWindow::state(const char* call) const {
  if (!state_) [[unlikely]] {
    detail::fail_empty_window(call);
  }
  return *state_;
}

void RawWindow::revoke() const {
  detail::WindowParts& parts = state().parts;
  if (parts.health.is_closed() || !parts.health.is_revoked()) {
    parts.health.check_usable();
    parts.quiescence.revoke();
  }
}

Team RawWindow::team() const { return Access::wrap<Team>(state().parts.team); }
Flavor RawWindow::flavor() const { return state().parts.segments.flavor; }
bool RawWindow::uses_nic_atomics() const {
  return state().parts.segments.card.atomicity != detail::Atomicity::cpu;
}
std::span<std::byte> RawWindow::local() const { return state().parts.exposed.memory; }
Path RawWindow::path(int rank) const { return segments_with(state(), rank).path(rank); }
std::size_t RawWindow::size(int rank) const { return segments_with(state(), rank).sizes[rank]; }
std::size_t RawWindow::unit(int rank) const { return segments_with(state(), rank).units[rank]; }

std::span<const GlobalPages> RawWindow::globals() const { return state().parts.segments.globals; }

std::optional<std::uint64_t> RawWindow::offset_of(const void* global, std::size_t bytes) const {
  for (const GlobalPages& pages : globals()) {
    if (pages.contains(global, bytes)) {
      return pages.offset_of(global);
    }
  }
  return std::nullopt;
}

void RawWindow::reserve(std::uint64_t offset, std::size_t bytes) const {
  const detail::WindowParts& parts = usable(state()).parts;
  if (const std::size_t size = local().size(); offset > size || bytes > size - offset) {
    fail(ErrorCode::out_of_range, parts.courier.describe("reserve"), ": ", bytes,
         " bytes at offset ", offset, " lie outside its ", size, " bytes");
  }
  if (parts.segments.backing) {
    check_memory_available(bytes);
    parts.segments.backing->reserve(offset, bytes);
  }
}

void RawWindow::rename(const std::string& name) const {
  state().parts.health.retitle(state_->parts.title_for(name));
}

std::size_t RawWindow::common_unit() const {
  const auto& units = state().parts.segments.units;
  return units.is_uniform() ? units[0] : 0;
}

std::span<std::byte> RawWindow::shared_segment(int rank) const {
  if (WindowCheck* const checking = check_of(state())) [[unlikely]] {
    checking->note_pointer();
  }
  if (rank == any_rank) {
    const auto& nearby = state().parts.segments.nearby;
    const auto first = std::find_if(nearby.begin(), nearby.end(), [](const detail::Segment& each) {
      return !each.memory.empty();
    });
    return first == nearby.end() ? std::span<std::byte>{} : first->memory;
  }
  const detail::Segment* const segment = segments_with(state(), rank).find(rank);
  return segment == nullptr ? std::span<std::byte>{} : segment->memory;
}

RawView RawWindow::on(const Context& context) const {
  const detail::ContextLease& lease = *Access::state(context);
  detail::WindowParts& parts = usable(state()).parts;
  if (lease.process.get() != &process_of(*parts.team)) {
    fail(ErrorCode::invalid_argument, parts.courier.describe("on"),
         ": the context is of a runtime that has shut down");
  }
  return RawView{&parts.ports.of(lease.worker)};
}

std::uint64_t RawWindow::attach(void* base, std::size_t bytes, std::size_t unit) const {
  usable(state());
  if (unit == 0 || (base == nullptr && bytes != 0) ||
      bytes > INT64_MAX - reinterpret_cast<std::uintptr_t>(base)) {
    fail(ErrorCode::invalid_argument, state_->parts.courier.describe("attach"), ": cannot attach ",
         bytes, " bytes at address ", reinterpret_cast<std::uintptr_t>(base), " with a unit of ",
         unit);
  }
  return regions_of(*state_, "attach").attach({static_cast<std::byte*>(base), bytes}, unit);
}

void RawWindow::detach(const void* base) const {
  detail::WindowParts& parts = state().parts;
  regions_of(*state_, "detach")
      .detach(
          base, [&](int rank, std::uint64_t region) { return parts.ports.recall(rank, region); },
          [&] { parts.quiescence.await_quiet(std::nullopt); });
}

void RawWindow::fence() const {
  observed(state(), {CallKind::fence}, [](WindowState& self, WindowCheck* checking) {
    if (checking != nullptr) {
      checking->before_fence();
    }
    sync::fence(self.parts.ports, self.barrier);
  });
}

void RawWindow::flush_contexts() const {
  observed(usable(state()), {CallKind::flush, any_rank},
           [](WindowState& self, WindowCheck* checking) {
             if (checking != nullptr) {
               checking->complete(any_rank);
             }
             self.parts.ports.complete_all("flush");
           });
  detail::complete_direct();
}

void RawWindow::sync() const {
  const team::Courier& courier = usable(state()).parts.courier;
  if (WindowCheck* const checking = check_of(*state_)) [[unlikely]] {
    checking->before_sync();
  }
  courier.poll();
  courier.engine().show_order_with_server();
  detail::full_fence();
}

void RawWindow::allreduce(const Team& among, Op op, ElementType type, std::uint64_t source,
                          std::uint64_t result, std::size_t bytes) const {
  const detail::WindowParts& parts = usable(state()).parts;
  detail::TeamState& team = *Access::state(among);
  team::monitored(team, CallKind::collective, "allreduce", [&] {
    team::or_resign(team.engine(), [&] {
      detail::allreduce(team, parts.segments, parts.courier.roster(),
                        {op, type, source, result, bytes});
    });
  });
}

Lock RawWindow::lock(int rank, LockOptions options) const {
  observed(state(), {CallKind::lock, rank}, [=](WindowState& self, WindowCheck* checking) {
    if (checking == nullptr) {
      return self.locks.lock(rank, options);
    }
    self.locks.lock(rank, {.mode = options.mode}); // not deferred: its clock comes with the grant
    checking->after_lock(rank, options.mode);
  });
  return {state_.get(), rank};
}

Lock RawWindow::lock_all() const { return lock_all({}); }

Lock RawWindow::lock_all(LockAllOptions options) const {
  observed(state(), {CallKind::lock, any_rank}, [=](WindowState& self, WindowCheck* checking) {
    self.locks.lock_all(options);
    if (checking != nullptr) {
      checking->after_lock_all(options);
    }
  });
  return {state_.get(), no_rank};
}

void RawWindow::unlock(int rank) const { unlock_rank(state(), rank); }
void RawWindow::unlock_all() const { unlock_all_ranks(state()); }

void RawWindow::post(std::span<const int> origins) const {
  WindowState& window = usable(state());
  if (WindowCheck* const checking = check_of(window)) [[unlikely]] {
    checking->before_post(origins);
  }
  window.epochs.post(origins);
}

void RawWindow::wait() const {
  observed(usable(state()), {CallKind::epoch}, [](WindowState& self, WindowCheck* checking) {
    self.epochs.wait();
    if (checking != nullptr) {
      checking->after_notice();
    }
  });
}

void RawWindow::start(std::span<const int> targets) const {
  observed(usable(state()), {CallKind::epoch}, [=](WindowState& self, WindowCheck* checking) {
    self.epochs.start(targets);
    if (checking != nullptr) {
      checking->after_start(targets);
    }
  });
}

void RawWindow::complete() const {
  observed(usable(state()), {CallKind::epoch}, [](WindowState& self, WindowCheck* checking) {
    if (checking != nullptr) {
      checking->before_complete();
    }
    self.epochs.complete();
  });
}

bool RawWindow::test() const {
  sync();
  return after_test(*state_, state_->epochs.test());
}

std::uint64_t RawWindow::signal_value(std::size_t slot) const {
  return after_test(state(), state().signals.value(slot));
}

bool RawWindow::test_signal(SignalCondition condition) const {
  return after_test(state(), state().signals.test({&condition, 1}).has_value());
}

std::optional<std::size_t>
RawWindow::test_any_signal(std::span<const SignalCondition> conditions) const {
  const auto match = after_test(state(), state().signals.test(conditions));
  return match ? std::optional{match->index} : std::nullopt;
}

std::uint64_t RawWindow::wait_signal(SignalCondition condition) const {
  return wait_for_signal(state(), {&condition, 1}).value;
}

std::size_t RawWindow::wait_any_signal(std::span<const SignalCondition> conditions) const {
  return wait_for_signal(state(), conditions).index;
}

void RawWindow::wait_until(const std::function<bool()>& is_done, int from) const {
  observed(state(), {CallKind::signal}, [&is_done, from](WindowState& self, WindowCheck* checking) {
    if (checking == nullptr) {
      return self.signals.wait_until(is_done, from);
    }
    const auto looks = [&] {
      checking->before_look();
      return is_done();
    };
    self.signals.wait_until(std::cref(looks), from);
  });
}

void Lock::unlock() {
  if (window_ == nullptr) {
    fail(ErrorCode::synchronization, "this Lock holds nothing: it has been unlocked or detached");
  }
  WindowState& window = *std::exchange(window_, nullptr);
  if (rank_ == no_rank) {
    unlock_all_ranks(window);
  } else {
    unlock_rank(window, rank_);
  }
}

void Lock::unlock_quietly() noexcept {
  WindowState& window = *window_;
  try {
    unlock();
  } catch (const Error& error) {
    window.parts.health.keep(error);
  } catch (const std::exception& error) {
    warn(error.what());
  }
}

} // namespace farside
