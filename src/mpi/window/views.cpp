#include "mpi/window/views.hpp"

#include "core/first_error.hpp"
#include "mpi/session.hpp"

#include <algorithm>
#include <bit>

namespace farside::mpi {
namespace {

/// The lowest that no other living thread has, so that threads which come and go reuse contexts,
/// and a program that issues from one thread stays on the default context.
class ThreadNumber {
public:
  ThreadNumber() {
    const std::lock_guard lock{mutex};
    value_ = static_cast<std::size_t>(std::find(taken().begin(), taken().end(), false) -
                                      taken().begin());
    taken().resize(std::max(taken().size(), value_ + 1));
    taken()[value_] = true;
  }
  ThreadNumber(const ThreadNumber&) = delete;
  ThreadNumber& operator=(const ThreadNumber&) = delete;
  ~ThreadNumber() {
    const std::lock_guard lock{mutex};
    taken()[value_] = false;
  }

  [[nodiscard]] std::size_t value() const noexcept { return value_; }

private:
  static std::vector<bool>& taken() {
    static auto* const one = new std::vector<bool>; // never destroyed: threads may outlive main
    return *one;
  }

  static inline std::mutex mutex;
  std::size_t value_;
};

} // namespace

void Views::spread(int ranks, std::size_t contexts) {
  further_.resize(std::min(contexts, most_contexts) - 1);
  choices_ = std::vector<std::atomic<Choice>>(index(ranks));
}

Views::Choice Views::choose(int rank) {
  static thread_local const ThreadNumber thread;
  const std::size_t number = thread.value() % (further_.size() + 1);
  if (const std::uint64_t bit = std::uint64_t{1} << number >> 1;
      (made_.load(std::memory_order_acquire) & bit) != bit) {
    const std::lock_guard lock{mutex_};
    if (std::optional<RawView>& view = further_[number - 1]; !view) {
      view = window_.on(further_context(number - 1));
      made_.fetch_or(bit, std::memory_order_release);
    }
  }
  if (!has_choices_.load(std::memory_order_relaxed)) { // a store would take the line from others
    has_choices_.store(true, std::memory_order_relaxed);
  }
  Choice earlier = none;
  const auto mine = static_cast<Choice>(number + 1);
  return choices_[index(rank)].compare_exchange_strong(earlier, mine) ? mine : earlier;
}

void Views::forget_choices() noexcept {
  has_choices_.store(false, std::memory_order_relaxed);
  for (std::atomic<Choice>& choice : choices_) {
    choice.store(none, std::memory_order_relaxed);
  }
}

void Views::close() noexcept {
  made_ = 0;
  choices_.clear();
}

void Views::flush(int rank, Completion completion) const {
  const RawView& used =
      view(is_spread() ? choices_[index(rank)].load(std::memory_order_acquire) : none);
  completion == Completion::remote ? used.flush(rank) : used.flush_local(rank);
}

void Views::flush_all(Completion completion) const {
  FirstError errors;
  const auto flush = [&](const RawView& used) {
    errors.run([&] { completion == Completion::remote ? used.flush() : used.flush_local(); });
  };
  flush(window_);
  for (std::uint64_t left = made_.load(std::memory_order_acquire); left != 0; left &= left - 1) {
    flush(view(static_cast<Choice>(std::countr_zero(left) + 2)));
  }
  errors.rethrow();
}

} // namespace farside::mpi
