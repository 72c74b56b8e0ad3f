#pragma once

#include "core/text.hpp"

#include <pthread.h>

#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

namespace farside {

/// Starts a thread that takes none of the program's signals. `name` has at most 15 characters.
template <class Work> std::thread start_thread(const char* name, Work work) {
  // A new thread inherits the mask, so there is no moment at which it could take a signal.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread;
  std::error_code failure;
  try {
    thread = std::thread{[name, run = std::move(work)]() mutable {
      pthread_setname_np(pthread_self(), name);
      run();
    }};
  } catch (const std::system_error& error) {
    failure = error.code();
  } catch (...) {
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    throw;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (failure) {
    fail(ErrorCode::system, "cannot start the thread ", name, ": ", failure.message(),
         "; see ulimit -u");
  }
  return thread;
}

} // namespace farside
