#pragma once

namespace farside {

/// Whether each thread of this process, but for the caller and farside's own, waits for a
/// descriptor, or for another thread with no time limit. The helper threads of MPI and an idle
/// thread pool do; one that computes or sleeps does not. False if the kernel does not tell.
bool other_threads_are_idle();

} // namespace farside
