// The table of calls behind every window of the component.

#include "ompi_config.h"

#include "ompi/mca/osc/osc.h"

#include "mpi/buffer_cache.hpp"
#include "mpi/calls/data_calls.hpp"
#include "mpi/calls/request.hpp"
#include "mpi/calls/sync_calls.hpp"
#include "mpi/inheritance.hpp"
#include "mpi/osc/glue.h"
#include "mpi/session.hpp"

#include <functional>
#include <memory>
#include <string>
#include <tuple>

namespace farside::mpi {
namespace {

int free_window(MPI_Win handle) {
  // MPI_Finalize frees what the program left, each rank in its own order. Shutdown sees to those.
  if (farside_osc_is_ending() != 0) {
    return MPI_SUCCESS;
  }
  return on_window("MPI_Win_free", handle, [&](Window& window) {
    const std::unique_ptr<Window> freed{&window};
    forget_requests(handle);
    window.free();
  });
}

ompi_osc_base_module_t table{
    .osc_win_shared_query = call::shared_query<std::size_t, int>,
    .osc_win_attach = call::attach<std::size_t>,
    .osc_win_detach = call::detach,
    .osc_free = free_window,
    .osc_put = call::copy<Action::put, int>,
    .osc_get = call::copy<Action::get, int>,
    .osc_accumulate = call::accumulate<int>,
    .osc_compare_and_swap = call::compare_and_swap,
    .osc_fetch_and_op = call::fetch_and_op,
    .osc_get_accumulate = call::get_accumulate<int>,
    .osc_rput = call::copy<Action::put, int>,
    .osc_rget = call::copy<Action::get, int>,
    .osc_raccumulate = call::accumulate<int>,
    .osc_rget_accumulate = call::get_accumulate<int>,
    .osc_fence = call::fence,
    .osc_start = call::start,
    .osc_complete = call::complete,
    .osc_post = call::post,
    .osc_wait = call::wait,
    .osc_test = call::test,
    .osc_lock = call::lock,
    .osc_unlock = call::unlock,
    .osc_lock_all = call::lock_all,
    .osc_unlock_all = call::unlock_all,
    .osc_sync = call::sync,
    .osc_flush = call::flush<Completion::remote>,
    .osc_flush_all = call::flush_all<Completion::remote>,
    .osc_flush_local = call::flush<Completion::local>,
    .osc_flush_local_all = call::flush_all<Completion::local>,
};

/// The checking mode's reports name the window, so there each epoch first asks the host for that.
template <auto call, class... Arguments> int named(Arguments... arguments) {
  if (const Window* const window = windows.find(std::get<MPI_Win>(std::tuple{arguments...}))) {
    FirstError{}.run([window] { window->learn_name(); });
  }
  return call(arguments...);
}

ompi_osc_base_module_t checked_table = [] {
  ompi_osc_base_module_t calls = table;
  calls.osc_fence = named<call::fence<>>;
  calls.osc_start = named<call::start>;
  calls.osc_post = named<call::post>;
  calls.osc_lock = named<call::lock<>>;
  calls.osc_lock_all = named<call::lock_all>;
  return calls;
}();

thread_local MPI_Errhandler programs_handler = MPI_ERRHANDLER_NULL;
thread_local int true_class = MPI_SUCCESS;

void stand_in(MPI_Comm* communicator, int* code, ...) {
  if (programs_handler != MPI_ERRHANDLER_NULL) {
    *code = true_class;
    PMPI_Comm_set_errhandler(*communicator, programs_handler);
    PMPI_Errhandler_free(&programs_handler);
    PMPI_Comm_call_errhandler(*communicator, *code);
  }
}

/// Whatever a component says, Open MPI raises MPI_ERR_WIN when it cannot make a window, and returns
/// the code as the communicator's handler leaves it. So a handler stands in for that one call: it
/// puts the program's handler back, and passes on the true class.
void correct_next_error(MPI_Comm communicator, int error_class) {
  static MPI_Errhandler handler = [] {
    MPI_Errhandler made = MPI_ERRHANDLER_NULL;
    PMPI_Comm_create_errhandler(stand_in, &made);
    return made;
  }();
  true_class = error_class;
  PMPI_Comm_get_errhandler(communicator, &programs_handler);
  PMPI_Comm_set_errhandler(communicator, handler);
}

const char* constructor_of(int flavor) {
  switch (flavor) {
  case MPI_WIN_FLAVOR_CREATE: return "MPI_Win_create";
  case MPI_WIN_FLAVOR_ALLOCATE: return "MPI_Win_allocate";
  case MPI_WIN_FLAVOR_SHARED: return "MPI_Win_allocate_shared";
  default: return "MPI_Win_create_dynamic";
  }
}

} // namespace

// Open MPI calls the handler itself.
int raise(MPI_Win /*handle*/) { return latest_failure().error_class; }

} // namespace farside::mpi

using namespace farside::mpi;

int farside_osc_create(MPI_Win window, void** base, size_t size, int unit, MPI_Comm communicator,
                       MPI_Info info, int flavor) {
  try {
    const Attributes wanted{.flavor = flavor,
                            .base = flavor == MPI_WIN_FLAVOR_CREATE ? *base : nullptr,
                            .size = static_cast<MPI_Aint>(size),
                            .unit = unit,
                            .host_has_name = true};
    const auto prepare = [window](Window& made) {
      made.enroll(window);
      farside_osc_clear_info(window);
      const Hints hints = made.hints();
      for (const char* key : Hints::keys) {
        farside_osc_publish_hint(window, key, hints.get(key).c_str());
      }
    };
    const Window& made = Window::create(wanted, info, communicator, std::ref(prepare));
    if (flavor != MPI_WIN_FLAVOR_DYNAMIC) {
      *base = made.attributes().base;
    }
    farside_osc_set_module(window, made.is_checked() ? &checked_table : &table);
    return MPI_SUCCESS;
  } catch (...) {
    const int error_class = report_failure(constructor_of(flavor));
    correct_next_error(communicator, error_class);
    return error_class;
  }
}

void farside_osc_bequeath(void* child) {
  try {
    for (const std::string& variable : inherited_variables()) {
      farside_osc_add_variable(child, variable.c_str());
    }
  } catch (...) {
    report_failure("MPI_Comm_spawn");
  }
}

const char* farside_osc_set_hint(MPI_Win window, const char* key, const char* value) {
  static thread_local std::string in_effect;
  const int code = on_window("MPI_Win_set_info", window, [&](Window& changed) {
    Hints hints = changed.hints();
    hints.set(key, value, Hints::Moment::later);
    changed.set_hints(hints);
    in_effect = hints.get(key);
  });
  return code == MPI_SUCCESS ? in_effect.c_str() : nullptr;
}

void* farside_osc_allocate(size_t bytes, size_t alignment) try {
  return BufferCache::instance().allocate(bytes, std::max(alignment, Hints{}.alignment()));
} catch (const std::exception&) {
  return nullptr;
}

void farside_osc_free(void* memory) try { BufferCache::instance().free(memory); } catch (...) {
  report_failure("MPI_Free_mem");
}

// This comes late in MPI_Finalize, after the program's attribute callbacks and the host's barrier.
void farside_osc_finalize() { end_session(); }
