#include "transport/progress/worker.hpp"

#include <algorithm>

namespace farside::transport {
namespace {

thread_local int chore_blocks = 0;
thread_local bool runs_owed = false;

} // namespace

ChoreBlock::ChoreBlock() noexcept { ++chore_blocks; }
ChoreBlock::~ChoreBlock() { --chore_blocks; }

bool Worker::has_unsent() const noexcept {
  return !collectors_.empty() || std::any_of(lanes.begin(), lanes.end(), [](const auto& each) {
    return each && each->has_open_batches();
  });
}

void Worker::send_collected() {
  for (; !collectors_.empty(); collectors_.pop_back()) {
    collectors_.back()->send_collected();
  }
}

std::optional<Worker::Clock::time_point>
Worker::send_overdue(Clock::duration delay, std::optional<Clock::time_point> since) {
  if (delay == Clock::duration{} || !has_unsent()) {
    return std::nullopt;
  }
  const Clock::time_point now = Clock::now();
  if (waiting_since_ == Clock::time_point{}) {
    waiting_since_ = since.value_or(now);
  }
  if (now - waiting_since_ < delay) {
    return waiting_since_ + delay;
  }
  send_unsent();
  return std::nullopt;
}

void Worker::push(std::atomic<Chore*>& stack, Chore& chore) noexcept {
  chore.next_ = stack.load(std::memory_order_relaxed);
  while (!stack.compare_exchange_weak(chore.next_, &chore, std::memory_order_release,
                                      std::memory_order_relaxed)) {
  }
}

bool Worker::run_all(std::atomic<Chore*>& stack) noexcept {
  Chore* oldest = nullptr;
  for (Chore* newest = stack.exchange(nullptr, std::memory_order_acquire); newest != nullptr;) {
    Chore* const chore = std::exchange(newest, newest->next_);
    chore->next_ = std::exchange(oldest, chore);
  }
  const bool any = oldest != nullptr;
  while (oldest != nullptr) {
    std::exchange(oldest, oldest->next_)->run();
  }
  return any;
}

bool Worker::run_chores() noexcept {
  const bool is_blocked = chore_blocks != 0;
  const ChoreBlock block;
  bool ran = false;
  if (owed_.load(std::memory_order_relaxed) != nullptr && !std::exchange(runs_owed, true)) {
    ran = run_all(owed_);
    runs_owed = false;
  }
  while (!is_blocked && run_all(chores_)) {
    ran = true;
  }
  return ran;
}

} // namespace farside::transport
