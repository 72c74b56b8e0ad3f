#include "scheduler.hpp"

#include "heap.hpp"

#include "core/text.hpp"
#include "memory/shared_memory.hpp"

#include <cxxabi.h>
#include <link.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

namespace farside::simulation {
namespace {

constexpr std::size_t stack_bytes = std::size_t{256} << 10;
/// A loop that never yields must let time pass all the same.
constexpr unsigned most_steps_in_a_row = 2000;

Scheduler* instance = nullptr;

/// The executable's thread-local variables, the library's among them.
std::span<std::byte> thread_locals() {
  static const std::span<std::byte> block = [] {
    std::span<std::byte> found;
    ::dl_iterate_phdr(
        [](dl_phdr_info* object, std::size_t /*size*/, void* result) {
          for (const auto& header : std::span{object->dlpi_phdr, object->dlpi_phnum}) {
            if (header.p_type == PT_TLS) {
              *static_cast<std::span<std::byte>*>(result) = {
                  static_cast<std::byte*>(object->dlpi_tls_data), header.p_memsz};
            }
          }
          return 1; // the executable comes first
        },
        &found);
    return found;
  }();
  return block;
}

} // namespace

struct Fiber {
  /// What the C++ ABI keeps for each thread: the exceptions being handled, and those in flight.
  using Exceptions = std::array<std::byte, sizeof(void*) + sizeof(unsigned)>;

  void save() {
    locals.assign(thread_locals().begin(), thread_locals().end());
    std::memcpy(exceptions.data(), abi::__cxa_get_globals(), exceptions.size());
  }
  void restore() const {
    std::ranges::copy(locals, thread_locals().begin());
    std::memcpy(abi::__cxa_get_globals(), exceptions.data(), exceptions.size());
  }

  int rank = no_rank;
  std::function<void()> body;
  Mapping stack;
  ucontext_t context{};
  std::vector<std::byte> locals;
  Exceptions exceptions{};

  std::uint64_t awaited = 0; ///< the serial of the one event that may resume it
  Time idle_since{};
  unsigned steps_in_a_row = 0;
  bool spins = false;
  bool has_ended = false;
  Fiber* joiner = nullptr;
};

struct Scheduler::Event {
  Time time;
  std::uint64_t serial;
  Fiber* fiber;
  std::function<void()> work;

  /// The heap has its greatest first.
  bool operator<(const Event& other) const noexcept {
    return std::pair{time, serial} > std::pair{other.time, other.serial};
  }
};

struct Scheduler::Rank {
  std::vector<Fiber*> fibers;
  bool is_dead = false;
  Time stopped_until{};
  std::uint64_t steps_left = 0;
  std::function<void()> fate;
};

Scheduler::Scheduler(int ranks, std::uint64_t seed, Temper temper)
    : dice_{seed}, temper_{temper},
      ranks_(static_cast<std::size_t>(ranks)), home_{std::make_unique<Fiber>()} {
  home_->save();
  instance = this;
}

Scheduler::~Scheduler() { instance = nullptr; }

Scheduler* Scheduler::running() noexcept {
  return instance != nullptr && instance->current_ != nullptr ? instance : nullptr;
}

int Scheduler::rank() const noexcept { return current_->rank; }

void Scheduler::after(Time delay, std::function<void()> event) {
  const Charge nobodys;
  events_.push_back({now_ + delay, ++serial_, nullptr, std::move(event)});
  std::push_heap(events_.begin(), events_.end());
}

void Scheduler::schedule(Fiber& fiber, Time delay) {
  fiber.awaited = ++serial_;
  if (delay < never - now_) {
    const Charge nobodys;
    events_.push_back({now_ + delay, serial_, &fiber, {}});
    std::push_heap(events_.begin(), events_.end());
  }
}

Fiber& Scheduler::spawn(int rank, std::function<void()> body) {
  const Charge nobodys;
  Fiber& fiber = fibers_.emplace_back();
  fiber.rank = rank;
  fiber.body = std::move(body);
  fiber.stack = Mapping::unshared(stack_bytes);
  fiber.locals = home_->locals;
  fiber.idle_since = now_;
  ::getcontext(&fiber.context);
  fiber.context.uc_stack = {.ss_sp = fiber.stack.data(), .ss_flags = 0, .ss_size = stack_bytes};
  fiber.context.uc_link = &home_->context;
  ::makecontext(&fiber.context, &Scheduler::enter, 0);
  ranks_[static_cast<std::size_t>(rank)].fibers.push_back(&fiber);
  schedule(fiber, {});
  return fiber;
}

void Scheduler::enter() {
  Fiber& fiber = *instance->current_;
  const Charge own{fiber.rank};
  try {
    fiber.body();
  } catch (const std::exception& error) {
    condemn(text("rank ", fiber.rank, " has not caught: ", error.what()));
  }
  fiber.has_ended = true;
  if (fiber.joiner != nullptr) {
    instance->wake(*fiber.joiner);
  }
}

void Scheduler::resume(Fiber& fiber) {
  history_ = mix(
      {history_, static_cast<std::uint64_t>(now_.count()), static_cast<std::uint64_t>(fiber.rank)});
  fiber.steps_in_a_row = 0;
  fiber.spins = false;
  current_ = &fiber;
  fiber.restore();
  ::swapcontext(&home_->context, &fiber.context);
  fiber.save();
  home_->restore();
  current_ = nullptr;
}

bool Scheduler::run(const std::function<bool()>& is_done, Time deadline) {
  while (!is_done()) {
    if (events_.empty() || events_.front().time > deadline) {
      return false;
    }
    std::pop_heap(events_.begin(), events_.end());
    const Event event = std::move(events_.back());
    events_.pop_back();
    now_ = event.time;
    if (event.fiber == nullptr) {
      event.work();
    } else if (Fiber& fiber = *event.fiber; fiber.awaited == event.serial && !fiber.has_ended) {
      const Rank& rank = ranks_[static_cast<std::size_t>(fiber.rank)];
      if (rank.stopped_until > now_) {
        schedule(fiber, rank.stopped_until - now_);
      } else if (!rank.is_dead) {
        resume(fiber);
      }
    }
  }
  return true;
}

void Scheduler::doze(Time longest) {
  schedule(*current_, longest);
  ::swapcontext(&current_->context, &home_->context);
}

void Scheduler::sleep(Time time) {
  const Time end = now_ + time;
  do {
    doze(end - now_);
  } while (now_ < end);
  note_activity();
}

void Scheduler::join(Fiber& other) {
  for (other.joiner = current_; !other.has_ended;) {
    doze(never);
  }
}

void Scheduler::yield() {
  step();
  current_->spins = true;
  doze(
      std::clamp((now_ - current_->idle_since) / 2, temper_.shortest_yield, temper_.longest_yield));
}

void Scheduler::note_activity() noexcept { current_->idle_since = now_; }

void Scheduler::step() {
  Rank& rank = ranks_[static_cast<std::size_t>(current_->rank)];
  if (rank.fate && rank.steps_left-- == 0) {
    std::exchange(rank.fate, nullptr)();
    doze({});
  } else if (dice_.one_in(temper_.preemption)) {
    // Mostly brief, and now and then for as long as a busy machine may take.
    doze(Time{dice_.below(temper_.longest_preemption.count()) >> dice_.below(12)});
  } else if (++current_->steps_in_a_row == most_steps_in_a_row) {
    doze(temper_.shortest_yield);
  }
}

void Scheduler::wake(Fiber& fiber) {
  fiber.idle_since = now_;
  fiber.spins = false;
  schedule(fiber, {});
}

void Scheduler::rouse(int rank) {
  for (Fiber* const fiber : ranks_[static_cast<std::size_t>(rank)].fibers) {
    if (fiber->spins) {
      wake(*fiber);
    }
  }
}

void Scheduler::doom(int rank, std::uint64_t steps, std::function<void()> fate) {
  Rank& doomed = ranks_[static_cast<std::size_t>(rank)];
  doomed.steps_left = steps;
  doomed.fate = std::move(fate);
}

void Scheduler::kill(int rank) noexcept { ranks_[static_cast<std::size_t>(rank)].is_dead = true; }

void Scheduler::stop(int rank, Time time) noexcept {
  ranks_[static_cast<std::size_t>(rank)].stopped_until = now_ + time;
}

bool Scheduler::is_dead(int rank) const noexcept {
  return ranks_[static_cast<std::size_t>(rank)].is_dead;
}

void condemn(std::string_view verdict) {
  print_line({"VERDICT: ", verdict});
  ::_exit(EXIT_FAILURE);
}

} // namespace farside::simulation
