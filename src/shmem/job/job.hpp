#pragma once

#include "core/sanitizer.hpp"
#include "shmem/job/ending.hpp"
#include "shmem/job/environment.hpp"
#include "shmem/job/handles.hpp"
#include "shmem/job/symmetric.hpp"

#include <farside/heap.hpp>
#include <farside/runtime.hpp>

#include <map>
#include <memory>
#include <tuple>
#include <unordered_map>

namespace farside::shmem {

/// The team behind each active set that has been used. Threads may use one set at once with
/// different work arrays, so it is found by that array's offset, and then by the set.
struct ActiveSets {
  std::mutex mutex;
  std::map<std::tuple<std::uint64_t, int, int, int>, Team> teams;
};

/// The locks that this PE holds or waits for, by their offsets, and the thread that asked.
struct EngagedLocks {
  std::mutex mutex;
  std::unordered_map<std::uint64_t, std::thread::id> threads;
};

/// What exists from the first shmem_init to the last shmem_finalize. There is one at a time.
struct Job {
  /// Collective over MPI_COMM_WORLD. Throws the same on every PE.
  static void start();
  /// Collective. It completes all operations, and fails rather than wait for ever.
  static void stop();

  /// Whether that PE runs the same executable.
  [[nodiscard]] bool is_alike(int pe) const noexcept {
    return executables.empty() || executables[static_cast<std::size_t>(pe)] ==
                                      executables[static_cast<std::size_t>(world.rank())];
  }

  Runtime runtime{MPI_COMM_WORLD};
  Team world = runtime.world();
  Environment environment;
  std::vector<std::uint64_t> executables; ///< by PE; empty if all are the same
  /// Its window has the global variables too, so one flush or order spans both.
  Heap heap;
  farside_shmem_team world_team;
  farside_shmem_team shared_team;
  ActiveSets active_sets;
  EngagedLocks locks;
  RawWindow notices; ///< only its signals, which outlast the wait for all PEs at the end
  std::optional<EndWatch> end_watch;
};

/// The alignment of the heap's start, and so the largest of a block.
inline constexpr std::size_t heap_alignment = std::size_t{16} << 20;

extern constinit Job* running_job [[gnu::visibility("hidden")]];
extern farside_shmem_context default_context [[gnu::visibility("hidden")]];
Handles<farside_shmem_team>& team_handles();
Handles<farside_shmem_context>& context_handles();

[[noreturn, gnu::cold, gnu::noinline]] void refuse_without_job();
/// These three throw if there is none.
inline Job& job() {
  if (running_job == nullptr) [[unlikely]] {
    refuse_without_job();
  }
  return *running_job;
}
farside_shmem_team& team_of(shmem_team_t handle);
[[gnu::always_inline]] inline farside_shmem_context& context_of(shmem_ctx_t handle) {
  if (handle == SHMEM_CTX_INVALID) [[unlikely]] {
    fail(ErrorCode::invalid_argument, "the context is SHMEM_CTX_INVALID");
  }
  return handle == SHMEM_CTX_DEFAULT ? default_context : *handle;
}
/// The same, and throws if it has been destroyed.
farside_shmem_context& live_context_of(shmem_ctx_t handle);

[[noreturn, gnu::cold, gnu::noinline]] void refuse_pe(const farside_shmem_context& context, int pe);
/// The rank in the job's window.
[[gnu::always_inline]] inline int rank_of(const farside_shmem_context& context, int pe) {
  if (static_cast<unsigned>(pe) >= context.size) [[unlikely]] {
    refuse_pe(context, pe);
  }
  return context.pes == nullptr ? pe : context.pes[pe];
}

/// Completes a context's operations, and this thread's stores.
[[gnu::always_inline]] inline void complete(const farside_shmem_context& context) {
  if (context.completes_stores) {
    RawView::note_stores();
  }
  context.view.flush();
}

/// Where a PE synchronises with others by atomics alone: see core/sanitizer.hpp.
inline void show_order_with_server() {
  if constexpr (under_thread_sanitizer) {
    job().heap.sync();
  }
}

} // namespace farside::shmem
