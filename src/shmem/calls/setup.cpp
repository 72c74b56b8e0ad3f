#include "shmem/calls/setup.hpp"

#include "shmem/calls/collectives.hpp"
#include "shmem/calls/result.hpp"
#include "shmem/job/executable.hpp"
#include "shmem/job/host_mpi.hpp"
#include "shmem/job/job.hpp"

#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace farside::shmem {
namespace {

std::mutex starts_mutex;
std::atomic<int> starts = 0; ///< that have had no `finish` yet
std::atomic<pid_t> starter = 0;
std::atomic<bool> is_past_exit = false;
std::optional<int> status_at_exit; ///< of an exit that has to end the job

void at_exit(int status, void* /*unused*/) {
  if (::getpid() != starter) { // a forked child is no PE
    return;
  }
  // A PE that fails cannot count on the others to come to a barrier.
  if (is_ending() || (status != 0 && starts != 0)) {
    status_at_exit = status;
    return prepare_end(status);
  }
  or_end("exit without shmem_finalize", [status] {
    if (starts.exchange(0) != 0) {
      Job::stop();
    }
    is_past_exit = true;
    finish_mpi(status);
  });
}

/// After all of the program's exit handlers and destructors, and before those of MPI's library.
[[gnu::destructor]] void after_exit() {
  if (status_at_exit) {
    end_job(*status_at_exit);
  }
}

void start_or_throw(bool for_threads) {
  const std::scoped_lock lock{starts_mutex};
  if (starts == 0) {
    start_mpi(for_threads);
    // Twice, since handlers run in reverse: the second comes before those of the network's
    // libraries, and the first covers a start that fails.
    const auto arrange_exit = [] {
      if (::on_exit(at_exit, nullptr) != 0) {
        throw std::bad_alloc{};
      }
    };
    if (starter.exchange(::getpid()) != ::getpid()) {
      arrange_exit();
    }
    Job::start();
    arrange_exit();
  }
  ++starts;
}

} // namespace

void start(const char* call) noexcept {
  or_end(call, [] { start_or_throw(false); });
}

int try_start(int thread_level, int* provided, const char* call) noexcept {
  return or_status(call, [&] {
    start_or_throw(thread_level == SHMEM_THREAD_MULTIPLE);
    if (provided != nullptr) {
      *provided = SHMEM_THREAD_MULTIPLE;
    }
  });
}

void start_once(int /*ignored*/, const char* call) noexcept {
  if (!is_started()) {
    start(call);
  }
}

void finish(const char* call) noexcept {
  if (is_ending() || starts == 0) {
    return;
  }
  or_end(call, [call] {
    const std::scoped_lock lock{starts_mutex};
    if (--starts == 0) {
      Job::stop();
    } else {
      barrier_all(call);
    }
  });
}

void exit_all(int status) {
  if (is_ending()) { // on another thread, or from an exit handler
    end_job(status);
  }
  announce_end(status);
  status_at_exit = status;
  std::exit(status);
}

bool is_started() noexcept { return starts != 0; }
bool has_ended_at_exit() noexcept { return is_past_exit || is_ending(); }

int my_pe(const char* call) noexcept {
  return or_end(call, [] { return job().world.rank(); });
}

int n_pes(const char* call) noexcept {
  return or_end(call, [] { return job().world.size(); });
}

bool is_accessible(int pe, const char* call) noexcept {
  return pe >= 0 && pe < n_pes(call) && running_job->is_alike(pe);
}

bool is_accessible(const void* memory, int pe, const char* call) noexcept {
  return pe >= 0 && pe < n_pes(call) && or_end(call, [&] {
           const std::optional<std::uint64_t> offset = find_offset(memory, 1);
           return (offset && *offset < symmetric.heap_used) ||
                  ((offset || is_constant(memory, 1)) && job().is_alike(pe));
         });
}

void* pointer_to(shmem_team_t team, const void* memory, int pe, const char* call) noexcept {
  return or_end(call, [&]() -> void* {
    if (team == SHMEM_TEAM_INVALID || pe < 0 || pe >= team_of(team).team.value().size()) {
      return nullptr;
    }
    const int rank = team_of(team).in_world(pe);
    const std::span<std::byte> segment = job().heap.shared_segment(rank);
    if (segment.empty() || !is_accessible(memory, rank, call)) {
      return nullptr;
    }
    const std::optional<std::uint64_t> offset = find_offset(memory, 1);
    return offset && rank != job().world.rank() ? &segment[*offset] : const_cast<void*>(memory);
  });
}

void answer(int* result, int value, const char* call) noexcept {
  or_end(call, [&] { result_at(result) = value; });
}

void tell_version(int* major, int* minor, const char* call) noexcept {
  answer(major, SHMEM_MAJOR_VERSION, call);
  answer(minor, SHMEM_MINOR_VERSION, call);
}

void tell_name(char* name, const char* call) noexcept {
  or_end(call,
         [&] { std::memcpy(&result_at(name), SHMEM_VENDOR_STRING, sizeof SHMEM_VENDOR_STRING); });
}

} // namespace farside::shmem
