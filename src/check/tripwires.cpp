#include "check/tripwires.hpp"

#include <dlfcn.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <mutex>

namespace farside::check {
namespace {

std::size_t page_bytes() noexcept { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

/// Its string functions read whole vectors and write under masks, so they touch their neighbours.
bool is_in_c_library(const void* instruction) noexcept {
  Dl_info object{};
  return ::dladdr(instruction, &object) != 0 &&
         std::strstr(object.dli_fname, "/libc.so") != nullptr;
}

} // namespace

Watchpoint::Watchpoint(std::span<const std::byte> memory, pid_t thread) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
  std::size_t length = HW_BREAKPOINT_LEN_8;
  while (length > 1 && (length > memory.size() || address % length != 0)) {
    length /= 2;
  }
  perf_event_attr wish{};
  wish.type = PERF_TYPE_BREAKPOINT;
  wish.size = sizeof wish;
  wish.bp_type = HW_BREAKPOINT_RW;
  wish.bp_addr = address;
  wish.bp_len = length;
  wish.sample_period = 1;
  wish.sample_type = PERF_SAMPLE_IP;
  wish.exclude_kernel = 1;
  wish.exclude_hv = 1;
  counter_ = Descriptor{static_cast<int>(
      ::syscall(SYS_perf_event_open, &wish, thread, -1, -1, PERF_FLAG_FD_CLOEXEC))};
  if (counter_) {
    void* const pages =
        ::mmap(nullptr, 2 * page_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, counter_.get(), 0);
    samples_.reset(pages != MAP_FAILED ? static_cast<perf_event_mmap_page*>(pages) : nullptr);
  }
}

void Watchpoint::Unmap::operator()(perf_event_mmap_page* pages) const noexcept {
  ::munmap(pages, 2 * page_bytes());
}

bool Watchpoint::is_touched() const noexcept {
  if (!samples_) {
    return false;
  }
  // Nothing is ever taken out, so the kernel stops at the end of the page.
  const std::size_t used = __atomic_load_n(&samples_->data_head, __ATOMIC_ACQUIRE);
  const std::byte* const records = reinterpret_cast<std::byte*>(samples_.get()) + page_bytes();
  struct Sample {
    perf_event_header header;
    void* instruction;
  } sample{};
  for (std::size_t at = 0; at + sizeof sample <= used; at += sample.header.size) {
    std::memcpy(&sample, records + at, sizeof sample);
    if (sample.header.type == PERF_RECORD_SAMPLE && !is_in_c_library(sample.instruction)) {
      return true;
    }
  }
  return false;
}

/// The signal's handler reads these, so they are the process's and take no lock.
struct PageGuard::Slot {
  enum class State : std::uint8_t { free, lifted, armed, touched };

  [[nodiscard]] bool overlaps(const std::byte* first, std::size_t count) const noexcept {
    return first < begin.load() + bytes && begin.load() < first + count;
  }
  /// Unless another has lifted it first.
  void lift(State next) noexcept {
    if (state == State::armed) {
      ::mprotect(begin, bytes, PROT_READ | PROT_WRITE);
      State armed = State::armed;
      state.compare_exchange_strong(armed, next);
    }
  }

  std::atomic<State> state = State::free;
  std::atomic<std::byte*> begin = nullptr;
  std::atomic<std::size_t> bytes = 0;
};

namespace {

using GuardState = PageGuard::Slot::State;

constinit std::array<PageGuard::Slot, 64> guard_slots;
constinit std::atomic<int> guards_in_use = 0;
struct sigaction action_before_guards;

void on_guarded_fault(int signal, siginfo_t* info, void* context) {
  bool is_ours = false;
  for (PageGuard::Slot& slot : guard_slots) {
    if (slot.state >= GuardState::armed &&
        slot.overlaps(static_cast<const std::byte*>(info->si_addr), 1)) {
      slot.lift(GuardState::touched);
      is_ours = true;
    }
  }
  if (is_ours) {
    return;
  }
  if ((action_before_guards.sa_flags & SA_SIGINFO) != 0) {
    action_before_guards.sa_sigaction(signal, info, context);
  } else if (action_before_guards.sa_handler != SIG_DFL &&
             action_before_guards.sa_handler != SIG_IGN) {
    action_before_guards.sa_handler(signal);
  } else {
    ::sigaction(signal, &action_before_guards, nullptr);
    (void)::raise(signal);
  }
}

void catch_guarded_faults() noexcept {
  struct sigaction action {};
  action.sa_sigaction = on_guarded_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  ::sigaction(SIGSEGV, nullptr, &action_before_guards); // before the handler can need it
  ::sigaction(SIGSEGV, &action, nullptr);
}

} // namespace

PageGuard::PageGuard(std::span<std::byte> memory) noexcept {
  const std::size_t page = page_bytes();
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(memory.data()) % page;
  if (memory.size() < lead + page) {
    return;
  }
  static std::once_flag once;
  std::call_once(once, catch_guarded_faults);
  for (Slot& slot : guard_slots) {
    if (GuardState free = GuardState::free;
        slot.state.compare_exchange_strong(free, GuardState::lifted)) {
      ++guards_in_use;
      slot_ = &slot;
      slot.begin = memory.data() + lead;
      slot.bytes = (memory.size() - lead) / page * page;
      slot.state = GuardState::armed;
      ::mprotect(slot.begin, slot.bytes, PROT_NONE); // if that fails, nothing is noticed
      return;
    }
  }
}

PageGuard::~PageGuard() {
  if (slot_ != nullptr) {
    slot_->lift(GuardState::lifted);
    slot_->state = GuardState::free;
    --guards_in_use;
  }
}

bool PageGuard::is_touched() const noexcept {
  return slot_ != nullptr && slot_->state == GuardState::touched;
}

void PageGuard::lift_all_on(std::span<const std::byte> memory) noexcept {
  if (guards_in_use != 0) {
    for (Slot& slot : guard_slots) {
      if (slot.overlaps(memory.data(), memory.size())) {
        slot.lift(GuardState::lifted);
      }
    }
  }
}

} // namespace farside::check
