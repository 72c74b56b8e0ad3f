// Making, freeing and asking about windows.

#include "core/first_error.hpp"
#include "core/os/await_reader.hpp"
#include "mpi/buffer_cache.hpp"
#include "mpi/calls/request.hpp"
#include "mpi/calls/sync_calls.hpp"
#include "mpi/devices.hpp"
#include "mpi/pmpi/export.hpp"
#include "mpi/pmpi/light_shells.hpp"
#include "mpi/pmpi/shells.hpp"
#include "mpi/session.hpp"

#include <farside/memory.hpp>

#include <unistd.h>

#include <atomic>
#include <cstring>
#include <functional>
#include <memory>

namespace farside::mpi {
namespace {

/// Hands this thread's latest failure to the error handler of `object`, which may throw.
template <class Object> int call_handler(int (*handler)(Object, int), Object object) {
  LatestFailure& latest = latest_failure();
  const int error_class = latest.error_class;
  const auto end = [](bool* flag) { *flag = false; };
  const std::unique_ptr<bool, decltype(end)> handling{&latest.is_being_handled};
  *handling = true;
  // The handler may be fatal. If it is not, a reader that has stopped holds up only one error.
  static std::atomic<bool> has_reader = true;
  has_reader = has_reader && await_reader(STDERR_FILENO);
  handler(object, error_class);
  return error_class;
}

/// For calls that have no window.
template <class Body> int on_communicator(const char* call, MPI_Comm communicator, Body body) {
  try {
    body();
    return MPI_SUCCESS;
  } catch (...) {
    report_failure(call);
  }
  return call_handler(PMPI_Comm_call_errhandler,
                      communicator == MPI_COMM_NULL ? MPI_COMM_WORLD : communicator);
}

/// All ranks have agreed on it. One of them says so, the first time.
void leave_to_host(const char* call, MPI_Comm communicator, const char* cause) {
  static std::atomic<bool> has_told = false;
  host_has_windows = true;
  int rank = 0;
  PMPI_Comm_rank(communicator, &rank);
  if (!has_told.exchange(true) && rank == 0) {
    warn(text(call,
              ": the host MPI gets this window, and any later one for device memory: ", cause));
  }
}

/// `base` receives the address of allocated memory. `by_host` is the host's own call.
template <class ByHost>
int create(const char* call, Attributes wanted, MPI_Info info, MPI_Comm communicator, void* base,
           MPI_Win* handle, ByHost by_host) {
  wanted.host_can_take = host_can_make_windows;
  const bool allocates =
      wanted.flavor == MPI_WIN_FLAVOR_ALLOCATE || wanted.flavor == MPI_WIN_FLAVOR_SHARED;
  MPI_Win shell = MPI_WIN_NULL;
  const auto prepare = [&](Window& window) {
    output(handle, "win");
    if (allocates) {
      output(static_cast<void**>(base), "baseptr");
    }
    shell = make_shell();
    window.enroll(shell);
  };
  const auto drop_shell = [&shell] {
    if (shell != MPI_WIN_NULL) {
      free_shell(&shell);
    }
  };
  bool is_for_host = false;
  const int code = on_communicator(call, communicator, [&] {
    if (handle != nullptr) {
      *handle = MPI_WIN_NULL;
    }
    if (communicator == MPI_COMM_NULL) {
      refuse(MPI_ERR_COMM, "the communicator is MPI_COMM_NULL");
    }
    try {
      const Window& window = Window::create(wanted, info, communicator, std::ref(prepare));
      if (allocates) {
        std::memcpy(base, &window.attributes().base, sizeof(void*));
      }
      output(handle, "win") = shell;
    } catch (const Failure& failure) {
      drop_shell();
      if (failure.error_class() != device_window_class) {
        throw;
      }
      if (const RankFailure unable =
              first_failure(communicator, wanted.host_can_take ? MPI_SUCCESS : device_window_class);
          unable.error_class != MPI_SUCCESS) {
        refuse(device_window_class, failure.what(), "; the host MPI cannot take it, since rank ",
               unable.rank, " found no GPU in MPI_Init");
      }
      is_for_host = true;
      FirstError{}.run([&] { leave_to_host(call, communicator, failure.what()); });
    } catch (...) {
      drop_shell();
      throw;
    }
  });
  if (!is_for_host) {
    return code;
  }
  const int host_code = by_host();
  if (host_code == MPI_SUCCESS) { // the handle may have been that of a shell
    plain_windows.erase(*handle, nullptr);
    windows.erase(*handle, nullptr);
  }
  return host_code;
}

int free_window(MPI_Win* handle) {
  MPI_Win shell = handle != nullptr ? *handle : MPI_WIN_NULL;
  if (is_hosts(shell)) {
    return FARSIDE_HOST(PMPI_Win_free)(handle);
  }
  std::unique_ptr<Window> freed;
  const int code = on_window("MPI_Win_free", shell, [&](Window& window) {
    freed.reset(&window);
    forget_requests(shell);
    window.free();
  });
  if (freed == nullptr) {
    return code;
  }
  // The program's attribute callbacks run here, and may still ask about the window.
  const int host_code = free_shell(handle);
  return code != MPI_SUCCESS ? code : host_code;
}

} // namespace

int raise(MPI_Win handle) {
  return windows.find(handle) != nullptr
             ? call_handler(PMPI_Win_call_errhandler, handle)
             : call_handler<MPI_Comm>(PMPI_Comm_call_errhandler, MPI_COMM_WORLD);
}

} // namespace farside::mpi

using namespace farside::mpi;

// clang-format off
#define FARSIDE_CALLS_WITH_UNIT(c, Unit) \
  FARSIDE_MPI(Win_create##c)(void* base, MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, \
                             MPI_Win* win) { \
    return create("MPI_Win_create", {MPI_WIN_FLAVOR_CREATE, base, size, unit}, info, comm, \
                  nullptr, win, [&] { \
      return FARSIDE_HOST(PMPI_Win_create##c)(base, size, unit, info, comm, win); \
    }); \
  } \
  FARSIDE_MPI(Win_allocate##c)(MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void* base, \
                               MPI_Win* win) { \
    return create("MPI_Win_allocate", {MPI_WIN_FLAVOR_ALLOCATE, nullptr, size, unit}, info, comm, \
                  base, win, [&] { \
      return FARSIDE_HOST(PMPI_Win_allocate##c)(size, unit, info, comm, base, win); \
    }); \
  } \
  FARSIDE_MPI(Win_allocate_shared##c)(MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, \
                                      void* base, MPI_Win* win) { \
    return create("MPI_Win_allocate_shared", {MPI_WIN_FLAVOR_SHARED, nullptr, size, unit}, info, \
                  comm, base, win, [&] { \
      return FARSIDE_HOST(PMPI_Win_allocate_shared##c)(size, unit, info, comm, base, win); \
    }); \
  } \
  FARSIDE_MPI(Win_shared_query##c)(MPI_Win win, int rank, MPI_Aint* size, Unit* unit, \
                                   void* base) { \
    FARSIDE_UNLESS_HOSTS(Win_shared_query##c, win, rank, size, unit, base); \
    return call::shared_query(win, rank, size, unit, base); \
  }

FARSIDE_CALLS_WITH_UNIT(, int)
#if MPI_VERSION >= 4
FARSIDE_CALLS_WITH_UNIT(_c, MPI_Aint)
#endif

FARSIDE_MPI(Win_create_dynamic)(MPI_Info info, MPI_Comm comm, MPI_Win* win) {
  return create("MPI_Win_create_dynamic", {}, info, comm, nullptr, win,
                [&] { return FARSIDE_HOST(PMPI_Win_create_dynamic)(info, comm, win); });
}

FARSIDE_MPI(Win_free)(MPI_Win* win) { return free_window(win); }

FARSIDE_MPI(Win_attach)(MPI_Win win, void* base, MPI_Aint size) {
  FARSIDE_UNLESS_HOSTS(Win_attach, win, base, size);
  return call::attach(win, base, size);
}

FARSIDE_MPI(Win_detach)(MPI_Win win, const void* base) {
  FARSIDE_UNLESS_HOSTS(Win_detach, win, base);
  return call::detach(win, base);
}

FARSIDE_MPI(Win_get_group)(MPI_Win win, MPI_Group* group) {
  FARSIDE_UNLESS_HOSTS(Win_get_group, win, group);
  return on_window("MPI_Win_get_group", win, [&](Window& window) {
    check_host(PMPI_Group_union(window.group(), MPI_GROUP_EMPTY, &output(group, "group")),
               "MPI_Group_union");
  });
}

FARSIDE_MPI(Win_get_attr)(MPI_Win win, int key, void* value, int* flag) {
  Window* const window = windows.find(win);
  void* const attribute = window != nullptr ? window->attribute(key) : nullptr;
  if (attribute == nullptr || value == nullptr || flag == nullptr) {
    return is_light(win) ? get_light_attribute(win, key, value, flag)
                         : FARSIDE_HOST(PMPI_Win_get_attr)(win, key, value, flag);
  }
  // C gets the base itself, and a pointer to each of the others.
  std::memcpy(value, key == MPI_WIN_BASE ? attribute : &attribute, sizeof(void*));
  *flag = 1;
  return MPI_SUCCESS;
}

FARSIDE_MPI(Win_set_name)(MPI_Win win, const char* name) {
  FARSIDE_UNLESS_HOSTS(Win_set_name, win, name);
  const int code =
      is_light(win) ? set_light_name(win, name) : FARSIDE_HOST(PMPI_Win_set_name)(win, name);
  return code != MPI_SUCCESS ? code : on_window("MPI_Win_set_name", win, [&](Window& window) {
    window.native().rename(name);
  });
}

FARSIDE_MPI(Win_set_info)(MPI_Win win, MPI_Info info) {
  FARSIDE_UNLESS_HOSTS(Win_set_info, win, info);
  return on_window("MPI_Win_set_info", win, [&](Window& window) {
    Hints hints = window.hints();
    hints.set(info, Hints::Moment::later);
    window.set_hints(hints);
  });
}

FARSIDE_MPI(Win_get_info)(MPI_Win win, MPI_Info* info) {
  FARSIDE_UNLESS_HOSTS(Win_get_info, win, info);
  return on_window("MPI_Win_get_info", win, [&](Window& window) {
    const Hints hints = window.hints();
    check_host(PMPI_Info_create(&output(info, "info_used")), "MPI_Info_create");
    for (const char* key : Hints::keys) {
      check_host(PMPI_Info_set(*info, key, hints.get(key).c_str()), "MPI_Info_set");
    }
    if (const std::string& kinds = window.asserted_kinds(); !kinds.empty()) {
      check_host(PMPI_Info_set(*info, DeclaredKinds::assertion_key, kinds.c_str()), "MPI_Info_set");
    }
  });
}

FARSIDE_MPI(Alloc_mem)(MPI_Aint size, MPI_Info info, void* base) {
  return on_communicator("MPI_Alloc_mem", MPI_COMM_WORLD, [&] {
    if (size < 0) {
      refuse(MPI_ERR_SIZE, "the size is negative: ", size);
    }
    void*& memory = output(static_cast<void**>(base), "baseptr");
    Hints hints;
    hints.set(info, Hints::Moment::creation);
    memory = BufferCache::instance().allocate(static_cast<std::size_t>(size), hints.alignment());
  });
}

FARSIDE_MPI(Free_mem)(void* base) {
  if (!farside::owns_memory(base)) {
    return FARSIDE_HOST(PMPI_Free_mem)(base);
  }
  return on_communicator("MPI_Free_mem", MPI_COMM_WORLD, [&] {
    try {
      BufferCache::instance().free(base);
    } catch (const farside::Error& error) {
      throw Failure{MPI_ERR_BASE, error.what()};
    }
  });
}
// clang-format on
