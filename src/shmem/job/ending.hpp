#pragma once

// How one PE ends the job, on an error or by shmem_global_exit. A launcher would kill the others
// with their output still in their buffers, so it first has each of them flush.

#include <farside/raw_window.hpp>

#include <condition_variable>
#include <mutex>
#include <thread>

namespace farside::shmem {

/// While it lives, this PE can tell the others, and a thread looks for their notices. It uses the
/// window's first two signal slots.
class EndWatch {
public:
  explicit EndWatch(const RawWindow& window);
  EndWatch(const EndWatch&) = delete;
  EndWatch& operator=(const EndWatch&) = delete;
  ~EndWatch();

private:
  void run(const RawWindow& window) noexcept;

  std::mutex mutex_;
  std::condition_variable woken_;
  bool stops_ = false;
  std::thread thread_;
};

/// Tells the others, and sees to it that this process is gone soon, whatever it does next.
void announce_end(int status) noexcept;
/// Whether this PE has done so.
[[nodiscard]] bool is_ending() noexcept;
/// The same, and waits a while for them to flush.
void prepare_end(int status) noexcept;
/// The same, and then ends all.
[[noreturn]] void end_job(int status) noexcept;
/// For an exit after OpenSHMEM's end. The other PEs wait for this one in `MPI_Finalize`, with their
/// output unwritten. One that has failed cannot count on their coming, and so waits only a while.
void finish_mpi(int status);

/// Prints the exception that is being handled, as an error of `call`.
void report(const char* call) noexcept;
[[noreturn, gnu::cold, gnu::noinline]] void report_and_end(const char* call) noexcept;

/// For a routine that has no way to return an error.
template <class Work>
[[gnu::always_inline]] inline decltype(auto) or_end(const char* call, Work work) noexcept {
  try {
    return work();
  } catch (...) {
    report_and_end(call);
  }
}

/// For one that has: 0, or 1 after a message.
template <class Work> int or_status(const char* call, Work work) noexcept {
  try {
    work();
    return 0;
  } catch (...) {
    report(call);
    return 1;
  }
}

} // namespace farside::shmem
