#include "kernel.hpp"

#include "heap.hpp"
#include "scheduler.hpp"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <span>
#include <utility>

namespace farside::simulation {
namespace {

/// Far above any real descriptor.
constexpr int first_bell = 1 << 24;

struct Bell {
  bool rings = false;
  Scheduler* scheduler = nullptr;
  Fiber* sleeper = nullptr;
};

std::vector<Bell> bells;
std::vector<int> closed_bells;

Bell& bell_at(int descriptor) {
  return bells.at(static_cast<std::size_t>(descriptor - first_bell));
}

Time time_of(const timespec& time) noexcept {
  return std::chrono::seconds{time.tv_sec} + Time{time.tv_nsec};
}

/// For the calls that only the library makes.
Scheduler& scheduler() {
  Scheduler* const running = Scheduler::running();
  if (running == nullptr) {
    condemn("a simulated call came from outside the simulation");
  }
  return *running;
}

} // namespace

int open_bell() {
  const Charge nobodys;
  if (closed_bells.empty()) {
    closed_bells.push_back(first_bell + static_cast<int>(bells.size()));
    bells.emplace_back();
  }
  const int descriptor = closed_bells.back();
  closed_bells.pop_back();
  bell_at(descriptor) = {.scheduler = &scheduler()};
  return descriptor;
}

void ring_bell(int descriptor) {
  Bell& bell = bell_at(descriptor);
  bell.rings = true;
  if (Fiber* const sleeper = std::exchange(bell.sleeper, nullptr)) {
    bell.scheduler->wake(*sleeper);
  }
}

void silence_bell(int descriptor) { bell_at(descriptor).rings = false; }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
extern "C" {

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  Scheduler* const running = Scheduler::running();
  if (running == nullptr) {
    return static_cast<int>(::syscall(SYS_clock_gettime, clock, time));
  }
  running->step();
  constexpr std::chrono::seconds second{1};
  *time = {running->now() / second, (running->now() % second).count()};
  return 0;
}

int nanosleep(const timespec* time, timespec* /*left*/) {
  scheduler().sleep(time_of(*time));
  return 0;
}

int sched_yield() noexcept {
  scheduler().yield();
  return 0;
}

int getentropy(void* buffer, std::size_t bytes) {
  for (std::byte& each : std::span{static_cast<std::byte*>(buffer), bytes}) {
    each = static_cast<std::byte>(scheduler().dice().word());
  }
  return 0;
}

int pthread_create(pthread_t* thread, const pthread_attr_t* /*attributes*/, void* (*run)(void*),
                   void* argument) noexcept {
  *thread = std::bit_cast<pthread_t>(
      &scheduler().spawn(scheduler().rank(), [run, argument] { run(argument); }));
  return 0;
}

int pthread_join(pthread_t thread, void** /*result*/) {
  scheduler().join(*std::bit_cast<Fiber*>(thread));
  return 0;
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  while (::pthread_mutex_trylock(mutex) == EBUSY) {
    scheduler().yield();
  }
  return 0;
}

int eventfd(unsigned /*count*/, int /*flags*/) noexcept { return open_bell(); }

int eventfd_write(int descriptor, eventfd_t /*value*/) {
  ring_bell(descriptor);
  return 0;
}

int eventfd_read(int descriptor, eventfd_t* value) {
  *value = 1;
  silence_bell(descriptor);
  return 0;
}

int close(int descriptor) {
  if (descriptor < first_bell) {
    return static_cast<int>(::syscall(SYS_close, descriptor));
  }
  const Charge nobodys;
  closed_bells.push_back(descriptor);
  return 0;
}

int ppoll(pollfd* first, nfds_t count, const timespec* limit, const sigset_t* /*signals*/) {
  const auto look = [&](Fiber* sleeper) {
    int ready = 0;
    for (pollfd& each : std::span{first, count}) {
      each.revents = 0;
      if (each.fd >= 0) {
        bell_at(each.fd).sleeper = sleeper;
        each.revents = bell_at(each.fd).rings ? POLLIN : 0;
      }
      ready += each.revents != 0 ? 1 : 0;
    }
    return ready;
  };
  if (look(&scheduler().fiber()) == 0) {
    scheduler().doze(limit != nullptr ? time_of(*limit) : never);
  }
  return look(nullptr);
}

} // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // namespace farside::simulation
