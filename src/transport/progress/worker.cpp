#include "transport/progress/worker.hpp"

namespace farside::transport {
namespace {

thread_local int chore_blocks = 0;

} // namespace

ChoreBlock::ChoreBlock() noexcept { ++chore_blocks; }
ChoreBlock::~ChoreBlock() { --chore_blocks; }

void Worker::defer(Chore& chore) noexcept {
  chore.next_ = chores_.load(std::memory_order_relaxed);
  while (!chores_.compare_exchange_weak(chore.next_, &chore, std::memory_order_release,
                                        std::memory_order_relaxed)) {
  }
}

bool Worker::run_chores() noexcept {
  if (chore_blocks != 0) {
    return false;
  }
  const ChoreBlock block;
  bool ran = false;
  while (Chore* newest = chores_.exchange(nullptr, std::memory_order_acquire)) {
    Chore* oldest = nullptr;
    while (newest != nullptr) {
      Chore* const chore = std::exchange(newest, newest->next_);
      chore->next_ = std::exchange(oldest, chore);
    }
    while (oldest != nullptr) {
      std::exchange(oldest, oldest->next_)->run();
    }
    ran = true;
  }
  return ran;
}

} // namespace farside::transport
