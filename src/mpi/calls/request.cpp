#include "mpi/calls/request.hpp"

#include "core/front_end/calls.hpp"
#include "mpi/failure.hpp"
#include "mpi/open_mpi/internals.h"
#include "mpi/progress.hpp"
#include "mpi/session.hpp"
#include "mpi/window/window.hpp"

#include <atomic>
#include <list>
#include <mutex>
#include <utility>

namespace farside::mpi {
namespace {

/// The state behind a generalized request. It is completed by testing, from a thread that is inside
/// MPI: a callback might run on the progress thread, which must not call MPI.
struct Pending {
  Request request;
  const char* call;
  MPI_Win window;
  MPI_Request handle = MPI_REQUEST_NULL;
  int error_class = MPI_SUCCESS;
  std::atomic<bool> completed = false;
  /// The host and the queue. MPICH lets go first if the program frees the request early.
  std::atomic<int> owners = 2;
  Pending* next_blamed = nullptr;
};

struct Queue {
  std::mutex mutex;
  std::list<Pending*> pending; ///< the oldest first
  std::list<Pending*>::iterator roving = pending.end();
};

Queue& queue() {
  static auto* const one = new Queue; // never destroyed: programs call MPI from exit handlers
  return *one;
}
std::atomic<bool> any_pending = false;

/// The failed requests that point the host to their window, linked through `next_blamed`.
std::mutex blame_mutex;
Pending* first_blamed = nullptr;

template <class Match> void withdraw_blame(Match matches) noexcept {
  const std::lock_guard lock{blame_mutex};
  for (Pending** link = &first_blamed; *link != nullptr;) {
    if (Pending& pending = **link; matches(pending)) {
      *link = pending.next_blamed;
    } else {
      link = &pending.next_blamed;
    }
  }
}

void blame_window(Pending& pending) noexcept {
  withdraw_blame([&](const Pending& listed) { return &listed == &pending; });
  const std::lock_guard lock{blame_mutex};
  if (windows.find(pending.window) != nullptr) {
    farside_ompi_blame(pending.handle, pending.window);
    pending.next_blamed = std::exchange(first_blamed, &pending);
  }
}

int release(void* state) {
  auto* const pending = static_cast<Pending*>(state);
  if (pending->owners.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    if (pending->error_class != MPI_SUCCESS) {
      withdraw_blame([pending](const Pending& listed) { return &listed == pending; });
    }
    delete pending;
  }
  return MPI_SUCCESS;
}

int fill_status(MPI_Status* status, int error_class) {
  PMPI_Status_set_elements(status, MPI_BYTE, 0);
  PMPI_Status_set_cancelled(status, 0);
  status->MPI_SOURCE = MPI_ANY_SOURCE;
  status->MPI_TAG = MPI_ANY_TAG;
  return status->MPI_ERROR = error_class;
}

/// The host calls this just before it looks for the error handler.
int query(void* state, MPI_Status* status) {
  Pending& pending = *static_cast<Pending*>(state);
  if (pending.error_class != MPI_SUCCESS) {
    blame_window(pending);
  }
  return fill_status(status, pending.error_class);
}

/// One-sided operations cannot be cancelled: they just complete.
int cancel(void* /*state*/, int /*complete*/) { return MPI_SUCCESS; }

int start_generalized(Pending& pending) {
#if defined(MPICH_NUMVERSION)
  // Before MPICH 4.3 these two are the only way into MPI_Test and MPI_Wait.
  const auto poll = [](void* /*state*/, MPI_Status* /*status*/) {
    progress_farside();
    return MPI_SUCCESS;
  };
  const auto wait = [](int count, void** states, double /*timeout*/, MPI_Status* /*status*/) {
    for (int i = 0; i < count; ++i) {
      auto* const awaited = static_cast<Pending*>(states[i]);
      while (!awaited->completed.load(std::memory_order_acquire)) {
        progress_both();
      }
    }
    return MPI_SUCCESS;
  };
  return PMPIX_Grequest_start(query, release, cancel, poll, wait, &pending, &pending.handle);
#else
  return PMPI_Grequest_start(query, release, cancel, &pending, &pending.handle);
#endif
}

bool try_complete(Pending& pending) noexcept {
  try {
    if (!pending.request.test()) {
      return false;
    }
  } catch (...) {
    pending.error_class = report_failure(pending.call);
  }
  pending.request.release();
  PMPI_Grequest_complete(pending.handle);
  pending.completed.store(true, std::memory_order_release);
  release(&pending);
  return true;
}

/// For a program that may have no MPI_COMM_SELF.
[[gnu::noinline]] void start_finished(MPI_Request* request) {
  const auto succeed = [](void*, MPI_Status* status) { return fill_status(status, MPI_SUCCESS); };
  check_host(PMPI_Grequest_start(
                 succeed, [](void*) -> int { return MPI_SUCCESS; }, cancel, nullptr, request),
             "MPI_Grequest_start");
  PMPI_Grequest_complete(*request);
}

} // namespace

MPI_Request finished_request() {
  MPI_Request request = MPI_REQUEST_NULL;
  if (uses_mpi_sessions) [[unlikely]] {
    start_finished(&request);
  } else { // hosts answer this with a constant, and allocate nothing
    check_host(PMPI_Isend(nullptr, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_SELF, &request),
               "MPI_Isend");
  }
  count_call();
  return request;
}

void forget_requests(MPI_Win window) noexcept {
  withdraw_blame([window](const Pending& listed) {
    if (listed.window == window) {
      farside_ompi_blame(listed.handle, MPI_WIN_NULL);
    }
    return listed.window == window;
  });
}

MPI_Request to_mpi(Request request, const char* call, MPI_Win window) {
  detail::name_request(request, call);
  auto* const pending = new Pending{std::move(request), call, window};
  check_host(start_generalized(*pending), "MPI_Grequest_start");
  MPI_Request handle = pending->handle;
  const std::lock_guard lock{queue().mutex};
  queue().pending.push_back(pending);
  any_pending.store(true, std::memory_order_relaxed);
  calls_until_progress = 0; // so that the flush that ends the operation also completes the request
  return handle;
}

bool has_pending_requests() noexcept { return any_pending.load(std::memory_order_relaxed); }

// Operations mostly end in order, so this works from the front. A second position roves over the
// rest, for those that overtake. Each call thus tests at most two requests in vain.
bool complete_requests() noexcept {
  if (!any_pending.load(std::memory_order_relaxed)) {
    return false;
  }
  auto& [mutex, pending, roving] = queue();
  const std::unique_lock lock{mutex, std::try_to_lock};
  if (!lock) {
    return false;
  }
  const std::size_t before = pending.size();
  while (!pending.empty() && try_complete(*pending.front())) {
    if (roving == pending.begin()) {
      ++roving;
    }
    pending.pop_front();
  }
  if (pending.size() > 1) {
    if (roving == pending.end() || roving == pending.begin()) {
      roving = std::next(pending.begin());
    }
    while (roving != pending.end() && try_complete(**roving)) {
      roving = pending.erase(roving);
    }
    if (roving != pending.end()) {
      ++roving;
    }
  }
  any_pending.store(!pending.empty(), std::memory_order_relaxed);
  return pending.size() != before;
}

} // namespace farside::mpi
