// A window's making, its ending, and what it tells of itself.

#include "core/front_end/calls.hpp"
#include "runtime/process.hpp"
#include "team/handles.hpp"

#include <farside/raw_window.hpp>

#include <exception>

namespace farside {

using detail::Access;
using detail::process_of;
using detail::WindowState;

namespace {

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
  const detail::WindowParts& parts = state().usable().parts;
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
  if (check::WindowCheck* const checking = state().checking()) [[unlikely]] {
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
  detail::WindowParts& parts = state().usable().parts;
  if (lease.process.get() != &process_of(*parts.team)) {
    fail(ErrorCode::invalid_argument, parts.courier.describe("on"),
         ": the context is of a runtime that has shut down");
  }
  return RawView{&parts.ports.of(lease.worker)};
}

std::uint64_t RawWindow::attach(void* base, std::size_t bytes, std::size_t unit) const {
  state().usable();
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

} // namespace farside
