#include "shmem/job/ending.hpp"

#include "core/first_error.hpp"
#include "core/os/await_reader.hpp"
#include "core/os/thread.hpp"
#include "core/text.hpp"
#include "shmem/job/host_mpi.hpp"

#include <mpi.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <iostream>
#include <shared_mutex>

namespace farside::shmem {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t notice_slot = 0;
constexpr std::size_t flushed_slot = 1; ///< counts the PEs that have answered this one's notice

constexpr auto look_period = 100ms;
/// A PE that is stopped or dead never answers.
constexpr auto answer_patience = 1000ms;
/// For the program's exit handlers and for the launcher. After it a PE ends by itself.
constexpr auto end_patience = 10s;

struct Notice {
  std::int32_t pe_plus_one;
  std::int32_t status;
};

std::atomic<bool> has_announced = false;
std::atomic<bool> has_left_mpi = false; ///< in an exit that has nothing more to wait for
std::atomic<int> own_pe = no_rank;
/// Held shared by those that use `watched`, so that the window outlasts them.
std::shared_mutex watched_mutex;
const RawWindow* watched = nullptr;

/// Does nothing if there is no window, and gives up if it is revoked.
template <class Use> void with_window(Use use) noexcept {
  const std::shared_lock lock{watched_mutex};
  if (watched != nullptr) {
    FirstError{}.run([&] { use(*watched); });
  }
}

Notice notice_in(const RawWindow& window) {
  return std::bit_cast<Notice>(window.signal_value(notice_slot));
}

void flush_output() noexcept {
  (void)std::fflush(stdout); // first, since a thread that reads may hold up the rest
  (void)std::fflush(nullptr);
  await_reader(STDOUT_FILENO);
  await_reader(STDERR_FILENO);
}

template <class Work> void in_background(Work work) noexcept {
  FirstError{}.run([&] { start_thread("farside-end", work).detach(); });
}

void exit_later(int status) noexcept {
  in_background([status] {
    std::this_thread::sleep_for(end_patience);
    if (!has_left_mpi) {
      ::_exit(status);
    }
  });
}

void tell_all(const RawWindow& window, int status) {
  const Team team = window.team();
  const auto notice = std::bit_cast<std::uint64_t>(Notice{team.rank() + 1, status});
  for (int pe = 0; pe < team.size(); ++pe) {
    // Often all fail at once. Then the lowest speaks for them.
    if (const int other = notice_in(window).pe_plus_one; other != 0 && other <= team.rank()) {
      return;
    }
    if (pe != team.rank()) {
      FirstError{}.run([&] { window.signal(pe, {notice_slot, notice, SignalOp::set}); });
    }
  }
}

void await_flushes(const RawWindow& window) {
  const auto others = static_cast<std::uint64_t>(window.team().size() - 1);
  const auto deadline = std::chrono::steady_clock::now() + answer_patience;
  while (!window.test_signal({flushed_slot, others}) &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(1ms);
  }
}

} // namespace

EndWatch::EndWatch(const RawWindow& window)
    : thread_{start_thread("farside-shmem", [this, &window] { run(window); })} {
  const std::scoped_lock lock{watched_mutex};
  watched = &window;
  own_pe = window.team().rank();
}

EndWatch::~EndWatch() {
  {
    const std::scoped_lock lock{mutex_, watched_mutex};
    stops_ = true;
    watched = nullptr;
  }
  woken_.notify_one();
  thread_.join();
}

void EndWatch::run(const RawWindow& window) noexcept {
  std::int32_t answered = 0;
  for (std::unique_lock lock{mutex_};
       !woken_.wait_for(lock, look_period, [this] { return stops_; });) {
    FirstError{}.run([&] {
      if (const Notice notice = notice_in(window); notice.pe_plus_one != answered) {
        if (std::exchange(answered, notice.pe_plus_one) == 0) {
          exit_later(notice.status);
        }
        flush_output();
        window.signal(notice.pe_plus_one - 1, {flushed_slot});
      }
    });
  }
}

void announce_end(int status) noexcept {
  if (!has_announced.exchange(true)) {
    exit_later(status);
    in_background([status] { // since a send may wait
      with_window([status](const RawWindow& window) { tell_all(window, status); });
    });
  }
}

bool is_ending() noexcept { return has_announced; }

void prepare_end(int status) noexcept {
  announce_end(status);
  static std::once_flag once;
  std::call_once(once, [] { with_window(await_flushes); });
}

void end_job(int status) noexcept {
  static std::mutex only_one;
  only_one.lock();
  (void)std::fflush(stdout); // before another PE can end this one
  prepare_end(status);
  std::cout.flush(); // which has a buffer of its own if the program has said so
  flush_output();
  abort_mpi(status);
  ::_exit(status);
}

void finish_mpi(int status) {
  if (!owns_mpi()) {
    return;
  }
  if (status == 0) {
    MPI_Finalize();
    return;
  }
  exit_later(status);
  std::cout.flush();
  flush_output();
  MPI_Finalize();
  has_left_mpi = true;
  std::this_thread::sleep_for(answer_patience); // for the rest of the others' exits
}

void report(const char* call) noexcept {
  const auto print = [call](const char* cause) {
    const int pe = own_pe;
    std::array<char, 24> place{};
    if (pe != no_rank) {
      (void)std::snprintf(place.data(), place.size(), " on PE %d", pe);
    }
    print_line({"farside: ", call, place.data(), ": ", cause});
  };
  try {
    throw;
  } catch (const std::bad_alloc&) {
    print("the process is out of memory");
  } catch (const std::exception& error) {
    print(error.what());
  }
}

void report_and_end(const char* call) noexcept {
  Notice notice{};
  with_window([&](const RawWindow& window) { notice = notice_in(window); });
  if (notice.pe_plus_one != 0) { // the job is ending already, which is the likely cause
    flush_output();
    std::this_thread::sleep_for(answer_patience);
    end_job(notice.status);
  }
  report(call);
  end_job(EXIT_FAILURE);
}

} // namespace farside::shmem
