#pragma once

// Every thread of every rank is a fiber of one real thread, and time passes only when none can run.
// So nothing but the seed decides what happens.

#include "dice.hpp"

#include <chrono>
#include <functional>
#include <list>
#include <memory>
#include <string_view>
#include <vector>

namespace farside::simulation {

using Time = std::chrono::nanoseconds;
inline constexpr Time never = Time::max();

struct Fiber;

class Scheduler {
public:
  struct Temper {
    /// A step hands the core to another fiber in one of so many cases, or with 0 in none.
    int preemption = 0;
    Time longest_preemption{};
    /// A fiber that spins looks again after half the time that it has been idle, within these.
    Time shortest_yield{100};
    Time longest_yield = std::chrono::milliseconds{10};
  };

  /// There is one at a time, in a process of its own.
  Scheduler(int ranks, std::uint64_t seed, Temper temper);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();
  /// Null unless the caller is a fiber.
  static Scheduler* running() noexcept;

  [[nodiscard]] Time now() const noexcept { return now_; }
  [[nodiscard]] Dice& dice() noexcept { return dice_; }
  /// Of all that has happened, and when.
  [[nodiscard]] std::uint64_t history() const noexcept { return history_; }

  void after(Time delay, std::function<void()> event);
  Fiber& spawn(int rank, std::function<void()> body);
  /// False if `is_done` does not hold by the deadline.
  bool run(const std::function<bool()>& is_done, Time deadline);

  // For a fiber.
  [[nodiscard]] Fiber& fiber() const noexcept { return *current_; }
  [[nodiscard]] int rank() const noexcept;
  /// Returns early if it is woken.
  void doze(Time longest);
  void sleep(Time time);
  void join(Fiber& other);
  void yield();
  /// The fiber has done something, so that what it spins for next may come soon.
  void note_activity() noexcept;
  /// A point at which it may lose the core, and its rank may meet its fate.
  void step();

  void wake(Fiber& fiber);
  /// Wakes those of its fibers that spin.
  void rouse(int rank);

  /// `fate` runs in the fiber that takes the rank's next step but that many.
  void doom(int rank, std::uint64_t steps, std::function<void()> fate);
  /// Its fibers never run again, nor does `step` return to them.
  void kill(int rank) noexcept;
  void stop(int rank, Time time) noexcept;
  [[nodiscard]] bool is_dead(int rank) const noexcept;

private:
  struct Event;
  struct Rank;

  static void enter();
  void schedule(Fiber& fiber, Time delay);
  void resume(Fiber& fiber);

  Dice dice_;
  Temper temper_;
  Time now_ = std::chrono::seconds{1};
  std::uint64_t history_ = 0;
  std::uint64_t serial_ = 0;
  std::vector<Event> events_; ///< a heap
  std::vector<Rank> ranks_;
  std::list<Fiber> fibers_;
  std::unique_ptr<Fiber> home_;
  Fiber* current_ = nullptr;
};

/// Ends the run as a failure.
[[noreturn]] void condemn(std::string_view verdict);

} // namespace farside::simulation
