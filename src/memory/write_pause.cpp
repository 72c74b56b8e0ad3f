#include "memory/write_pause.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <utility>

namespace farside {
namespace {

/// Counts the beginnings and the ends of pauses, so it is odd during one.
constinit std::atomic<unsigned> pause_phase = 0;
struct sigaction earlier_action;

void on_fault(int signal, siginfo_t* info, void* context) {
  static __thread unsigned retried_in __attribute__((tls_model("initial-exec"))) = 0;
  unsigned phase = 0;
  while ((phase = pause_phase) % 2 != 0) {
    ::sched_yield();
  }
  // The signal for a store during a pause may arrive after its end. So each thread tries once more
  // after each pause, and a fault that has another cause then comes again.
  if (info->si_code == SEGV_ACCERR && std::exchange(retried_in, phase) != phase) {
    return;
  }
  if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_action.sa_sigaction(signal, info, context);
  } else if (earlier_action.sa_handler != SIG_DFL && earlier_action.sa_handler != SIG_IGN) {
    earlier_action.sa_handler(signal);
  } else {
    ::sigaction(signal, &earlier_action, nullptr);
    (void)::raise(signal);
  }
}

/// For good, since nothing tells when the last of those signals has arrived.
void catch_faults() noexcept {
  if (pause_phase == 0) {
    struct sigaction action {};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    ::sigaction(SIGSEGV, nullptr, &earlier_action); // before the handler can need it
    ::sigaction(SIGSEGV, &action, nullptr);
  }
}

bool has_other_threads() noexcept {
  struct stat tasks {};
  return ::stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink != 3; // a link for each, and two
}

} // namespace

WritePause::WritePause(std::span<std::byte> pages) noexcept {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask_);
  if (has_other_threads()) {
    catch_faults();
    ++pause_phase;
    protected_ = pages;
    ::mprotect(pages.data(), pages.size(), PROT_READ);
  }
}

WritePause::~WritePause() {
  if (!protected_.empty()) {
    ::mprotect(protected_.data(), protected_.size(), PROT_READ | PROT_WRITE);
    ++pause_phase;
  }
  pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
}

} // namespace farside
