#pragma once

// Makes each of farside and the host MPI drive the other while it waits.

#include <farside/runtime.hpp>

namespace farside::mpi {

/// `runtime` stays where it is until `uncouple_progress`.
void couple_progress(const Runtime& runtime, int thread_level);
void uncouple_progress() noexcept;
/// MPICH's MPI_Finalize waits for all hooks to retire before it runs any callback.
void announce_finalize() noexcept;
/// A session can start MPI again after that.
void announce_start() noexcept;

/// Drives farside once, and completes the MPI requests that are due. True if anything happened.
bool progress_farside() noexcept;

/// Drives both once, and restarts the count below.
void progress_both() noexcept;

/// A call on the direct path never waits, so by itself it would drive nothing. But a program may
/// spin on such calls while its partner is blocked in a send to it. So each thread counts them, and
/// drives both libraries now and then.
extern __thread int calls_until_progress __attribute__((tls_model("initial-exec")));

/// A call that is mostly used for spinning has more weight.
[[gnu::always_inline]] inline void count_call(int weight = 1) noexcept {
  if ((calls_until_progress -= weight) < 0) [[unlikely]] {
    progress_both();
  }
}

} // namespace farside::mpi
