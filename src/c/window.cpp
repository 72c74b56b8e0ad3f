#include "c/handles.hpp"

#include <exception>
#include <memory>

using namespace farside;
using namespace farside::c;

namespace {

static_assert(FARSIDE_FLAVOR_DYNAMIC == static_cast<int>(Flavor::dynamic));
static_assert(FARSIDE_PATH_NETWORK == static_cast<int>(Path::network));
static_assert(FARSIDE_COMPARE_NOT_EQUAL == static_cast<int>(Compare::not_equal));
static_assert(FARSIDE_ANY_RANK == any_rank);

DeclaredAtomics read_atomics(const farside_declared_atomics* given) {
  const farside_declared_atomics declared = read_struct(given, "nic_atomics");
  const auto element = [](auto value) { return convert(value); };
  return {converted(array(declared.types, declared.type_count, "types"), element),
          converted(array(declared.ops, declared.op_count, "ops"), element), declared.compare_swap};
}

WindowOptions read_options(const farside_window_options* given) {
  const farside_window_options c = read_struct(given, "options");
  WindowOptions options;
  options.name = c.name != nullptr ? c.name : "";
  options.alignment = c.alignment != 0 ? c.alignment : options.alignment;
  options.contiguous = !c.noncontiguous;
  options.ordered = !c.unordered;
  options.whole_host = c.whole_host;
  options.favors_lock_all = c.favors_lock_all != 0;
  options.favors_single_atomics = c.favors_single_atomics != 0;
  options.functions = c.functions != 0;
  options.state = c.state;
  options.on_demand = c.on_demand != 0;
  options.globals = c.globals != 0;
  options.signals = c.signals != 0 ? c.signals : options.signals;
  options.unit = c.unit != 0 ? c.unit : options.unit;
  if (c.nic_atomics != nullptr) {
    options.nic_atomics = read_atomics(c.nic_atomics);
  }
  if (c.precondition != nullptr) {
    options.precondition = [step = c.precondition, argument = c.precondition_argument] {
      run_step(step, argument);
    };
  }
  return options;
}

SignalCondition condition_of(farside_signal_condition condition) {
  return {condition.slot, condition.value,
          enumerator<Compare::not_equal>(condition.compare, "farside_compare"),
          condition.from != nullptr ? *condition.from : any_rank};
}

} // namespace

WindowOptions farside::c::window_options(const farside_window_options* given, const void* result,
                                         const char* result_name) {
  try {
    required(result, result_name);
    return given != nullptr ? read_options(given) : WindowOptions{};
  } catch (...) {
    return persist([error = std::current_exception()] {
      return WindowOptions{.precondition = [error] { std::rethrow_exception(error); }};
    });
  }
}

farside_status farside_window_allocate(const farside_team* team, size_t bytes,
                                       const farside_window_options* options,
                                       farside_window** window) {
  return deliver_handle(window, "window", [&] {
    return RawWindow::allocate(team_of(team), bytes, window_options(options, window));
  });
}

farside_status farside_window_allocate_shared(const farside_team* team, size_t bytes,
                                              const farside_window_options* options,
                                              farside_window** window) {
  return deliver_handle(window, "window", [&] {
    return RawWindow::allocate_shared(team_of(team), bytes, window_options(options, window));
  });
}

farside_status farside_window_create(const farside_team* team, void* base, size_t bytes,
                                     const farside_window_options* options,
                                     farside_window** window) {
  return deliver_handle(window, "window", [&] {
    return RawWindow::create(team_of(team), base, bytes, window_options(options, window));
  });
}

farside_status farside_window_create_dynamic(const farside_team* team,
                                             const farside_window_options* options,
                                             farside_window** window) {
  return deliver_handle(window, "window", [&] {
    return RawWindow::create_dynamic(team_of(team), window_options(options, window));
  });
}

farside_status farside_window_free(farside_window* window) {
  return guarded([&] {
    RawWindow& owned = owned_by(window);
    const std::unique_ptr<farside_window> owner{window};
    owned.free();
  });
}

farside_status farside_window_revoke(const farside_window* window) {
  return guarded([&] { window_of(window).revoke(); });
}

farside_status farside_window_on(const farside_window* window, const farside_context* context,
                                 farside_window** view) {
  return deliver(view, "view", [&] {
    return new farside_window{*required(window, "window"), required(context, "context")->context};
  });
}

void farside_window_release(farside_window* view) {
  if (view != nullptr && view->context) {
    delete view;
  }
}

farside_status farside_window_team(const farside_window* window, farside_team** team) {
  return deliver_handle(team, "team", [&] { return window_of(window).team(); });
}

farside_status farside_window_flavor(const farside_window* window, farside_flavor* flavor) {
  return deliver(flavor, "flavor",
                 [&] { return static_cast<farside_flavor>(window_of(window).flavor()); });
}

farside_status farside_window_path(const farside_window* window, int rank, farside_path* path) {
  return deliver(path, "path",
                 [&] { return static_cast<farside_path>(window_of(window).path(rank)); });
}

farside_status farside_window_uses_nic_atomics(const farside_window* window, bool* uses) {
  return deliver(uses, "uses", [&] { return window_of(window).uses_nic_atomics(); });
}

farside_status farside_window_size(const farside_window* window, int rank, size_t* bytes) {
  return deliver(bytes, "bytes", [&] { return window_of(window).size(rank); });
}

farside_status farside_window_unit(const farside_window* window, int rank, size_t* unit) {
  return deliver(unit, "unit", [&] { return window_of(window).unit(rank); });
}

farside_status farside_window_common_unit(const farside_window* window, size_t* unit) {
  return deliver(unit, "unit", [&] { return window_of(window).common_unit(); });
}

void* farside_window_local(const farside_window* window) {
  void* base = nullptr;
  guarded([&] { base = window_of(window).local().data(); });
  return base;
}

farside_status farside_window_shared_segment(const farside_window* window, int rank, void** base,
                                             size_t* bytes) {
  return guarded([&] {
    const std::span<std::byte> segment = window_of(window).shared_segment(rank);
    *required(base, "base") = segment.data();
    *required(bytes, "bytes") = segment.size();
  });
}

farside_status farside_window_offset_of(const farside_window* window, const void* global,
                                        size_t bytes, uint64_t* offset) {
  return deliver(offset, "offset", [&] {
    const std::optional<std::uint64_t> found = window_of(window).offset_of(global, bytes);
    if (!found) {
      fail(ErrorCode::out_of_range, "the window has no global variable at address ",
           reinterpret_cast<std::uintptr_t>(global));
    }
    return *found;
  });
}

farside_status farside_window_reserve(const farside_window* window, uint64_t offset, size_t bytes) {
  return guarded([&] { window_of(window).reserve(offset, bytes); });
}

farside_status farside_window_rename(const farside_window* window, const char* name) {
  return guarded([&] { window_of(window).rename(required(name, "name")); });
}

farside_status farside_window_attach(const farside_window* window, void* base, size_t bytes,
                                     size_t unit, uint64_t* offset) {
  return deliver(offset, "offset", [&] { return window_of(window).attach(base, bytes, unit); });
}

farside_status farside_window_detach(const farside_window* window, const void* base) {
  return guarded([&] { window_of(window).detach(base); });
}

farside_status farside_fence(const farside_window* window) {
  return guarded([&] { window_of(window).fence(); });
}

farside_status farside_flush_contexts(const farside_window* window) {
  return guarded([&] { window_of(window).flush_contexts(); });
}

farside_status farside_sync(const farside_window* window) {
  return guarded([&] { window_of(window).sync(); });
}

farside_status farside_window_allreduce(const farside_window* window, const farside_team* among,
                                        farside_op op, farside_element_type type, uint64_t source,
                                        uint64_t result, size_t count) {
  const auto element = saturated<ElementType>(type); // for the team to refuse
  return guarded([&] {
    window_of(window).allreduce(team_of(among), saturated<Op>(op), element, source, result,
                                bytes_in(count, size_of(element)));
  });
}

farside_status farside_lock(const farside_window* window, int rank, int flags) {
  return guarded([&] {
    if ((flags & ~(FARSIDE_LOCK_SHARED | FARSIDE_LOCK_DEFERRED)) != 0) {
      fail(ErrorCode::invalid_argument, flags, " is not a set of FARSIDE_LOCK_ flags");
    }
    const LockMode mode =
        (flags & FARSIDE_LOCK_SHARED) != 0 ? LockMode::shared : LockMode::exclusive;
    window_of(window).lock(rank, {mode, (flags & FARSIDE_LOCK_DEFERRED) != 0}).detach();
  });
}

farside_status farside_unlock(const farside_window* window, int rank) {
  return guarded([&] { window_of(window).unlock(rank); });
}

farside_status farside_lock_all(const farside_window* window) {
  return guarded([&] { window_of(window).lock_all().detach(); });
}

farside_status farside_lock_all_at_once(const farside_window* window) {
  return guarded([&] { window_of(window).lock_all({.at_once = true}).detach(); });
}

farside_status farside_unlock_all(const farside_window* window) {
  return guarded([&] { window_of(window).unlock_all(); });
}

farside_status farside_post(const farside_window* window, const int* origins, size_t count) {
  return guarded([&] { window_of(window).post(array(origins, count, "origins")); });
}

farside_status farside_wait(const farside_window* window) {
  return guarded([&] { window_of(window).wait(); });
}

farside_status farside_test(const farside_window* window, bool* done) {
  return deliver(done, "done", [&] { return window_of(window).test(); });
}

farside_status farside_start(const farside_window* window, const int* targets, size_t count) {
  return guarded([&] { window_of(window).start(array(targets, count, "targets")); });
}

farside_status farside_complete(const farside_window* window) {
  return guarded([&] { window_of(window).complete(); });
}

farside_status farside_signal_value(const farside_window* window, size_t slot, uint64_t* value) {
  return deliver(value, "value", [&] { return window_of(window).signal_value(slot); });
}

farside_status farside_test_signal(const farside_window* window, farside_signal_condition condition,
                                   bool* holds) {
  return deliver(holds, "holds",
                 [&] { return window_of(window).test_signal(condition_of(condition)); });
}

farside_status farside_wait_signal(const farside_window* window, farside_signal_condition condition,
                                   uint64_t* value) {
  uint64_t ignored = 0;
  return deliver(value != nullptr ? value : &ignored, "value",
                 [&] { return window_of(window).wait_signal(condition_of(condition)); });
}

farside_status farside_test_any_signal(const farside_window* window,
                                       const farside_signal_condition* conditions, size_t count,
                                       size_t* index) {
  return deliver(index, "index", [&] {
    const auto all = converted(array(conditions, count, "conditions"), condition_of);
    return window_of(window).test_any_signal(all).value_or(count);
  });
}

farside_status farside_wait_any_signal(const farside_window* window,
                                       const farside_signal_condition* conditions, size_t count,
                                       size_t* index) {
  return deliver(index, "index", [&] {
    const auto all = converted(array(conditions, count, "conditions"), condition_of);
    return window_of(window).wait_any_signal(all);
  });
}

farside_status farside_wait_until(const farside_window* window, bool (*is_done)(void*),
                                  void* argument, int from) {
  return guarded([&] {
    required(is_done, "is_done");
    window_of(window).wait_until([is_done, argument] { return is_done(argument); }, from);
  });
}
