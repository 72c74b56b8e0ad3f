#include "mpi/progress.hpp"

#include "mpi/calls/request.hpp"
#include "mpi/failure.hpp"

#include <atomic>
#include <thread>
#include <utility>

#include <dlfcn.h>

namespace farside::mpi {
namespace {

constexpr int calls_between_progress = 1024;

std::atomic<const Runtime*> coupled = nullptr;
std::atomic<bool> finalizing = false;
/// The only thread that may call MPI, or none if any may.
std::thread::id mpi_thread;
/// Set while farside drives the host or the host drives farside, so that neither is entered twice.
__thread bool in_host __attribute__((tls_model("initial-exec"))) = false;

/// From inside a call of the host's. A rank that has just asked for something tends to ask again
/// within a round trip, so the next visit stays for a few polls rather than leave that request to
/// wait behind the host's own.
[[maybe_unused]] bool visit_farside() noexcept {
  constexpr int lingering_polls = 32;
  static __thread int polls __attribute__((tls_model("initial-exec"))) = 1;
  if (std::exchange(in_host, true)) {
    return false;
  }
  bool happened = false;
  for (; !happened && polls > 0; --polls) {
    happened = progress_farside();
  }
  in_host = false;
  polls = happened ? lingering_polls : 1;
  return happened;
}

#if defined(OPEN_MPI)

// These are in every Open MPI, but in no header that every Open MPI installs.
using Hook = int (*)();
void (*opal_progress)() = nullptr;

int host_hook() { return visit_farside() ? 1 : 0; }

template <class Function> Function* find_in_host(const char* name) {
  void* const symbol = dlsym(RTLD_DEFAULT, name);
  if (symbol == nullptr) {
    refuse(MPI_ERR_INTERN, "this Open MPI has no ", name, ", which farside needs for progress");
  }
  return reinterpret_cast<Function*>(symbol);
}

// The hook stays registered: it does nothing once uncoupled, and this library is never unloaded.
void install_host_hook() {
  opal_progress = find_in_host<void()>("opal_progress");
  find_in_host<int(Hook)>("opal_progress_register")(host_hook);
}

void drive_host() { opal_progress(); }
void release_host() {}

#else

/// Asking after a request that is not complete makes progress. Probes on MPI_COMM_SELF make none.
MPI_Request unending = MPI_REQUEST_NULL;

void install_host_hook() {
  check_host(PMPI_Grequest_start([](void*, MPI_Status*) -> int { return MPI_SUCCESS; },
                                 [](void*) -> int { return MPI_SUCCESS; },
                                 [](void*, int) -> int { return MPI_SUCCESS; }, nullptr, &unending),
             "MPI_Grequest_start");
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION >= 40300000
  const auto hook = [](MPIX_Async_thing /*thing*/) -> int {
    if (finalizing) {
      return MPIX_ASYNC_DONE;
    }
    visit_farside();
    return MPIX_ASYNC_NOPROGRESS;
  };
  check_host(PMPIX_Async_start(hook, nullptr, MPIX_STREAM_NULL), "MPIX_Async_start");
#endif
}

void drive_host() {
  int complete = 0;
  PMPI_Request_get_status(unending, &complete, MPI_STATUS_IGNORE);
}

void release_host() {
  PMPI_Grequest_complete(unending);
  PMPI_Request_free(&unending);
}

#endif

void progress_host(void* /*argument*/) {
  // A program that also uses the native API may wait in farside on any thread.
  if (!in_host && (mpi_thread == std::thread::id{} || mpi_thread == std::this_thread::get_id())) {
    in_host = true;
    drive_host();
    in_host = false;
    complete_requests();
  }
}

} // namespace

__thread int calls_until_progress __attribute__((tls_model("initial-exec"))) = 0;

void couple_progress(const Runtime& runtime, int thread_level) {
  mpi_thread =
      thread_level < MPI_THREAD_SERIALIZED ? std::this_thread::get_id() : std::thread::id{};
  coupled.store(&runtime, std::memory_order_release);
  try {
    install_host_hook();
  } catch (...) {
    coupled.store(nullptr, std::memory_order_release);
    throw;
  }
  runtime.set_idle_hook(progress_host, nullptr);
}

void uncouple_progress() noexcept {
  coupled.exchange(nullptr)->set_idle_hook(nullptr, nullptr);
  release_host();
}

void announce_finalize() noexcept { finalizing = true; }
void announce_start() noexcept { finalizing = false; }

bool progress_farside() noexcept {
  const Runtime* const runtime = coupled.load(std::memory_order_acquire);
  if (runtime == nullptr) {
    return false;
  }
  bool happened = false;
  try {
    happened = runtime->progress();
  } catch (...) {
    report_failure("progress");
  }
  return complete_requests() || happened;
}

void progress_both() noexcept {
  calls_until_progress = calls_between_progress;
  if (coupled.load(std::memory_order_acquire) != nullptr) {
    progress_farside();
    progress_host(nullptr);
  }
}

} // namespace farside::mpi
