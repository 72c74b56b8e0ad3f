#pragma once

// A window ready for timing, and the loop around an operation for each way to synchronise.

#include "../harness.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <type_traits>
#include <vector>

namespace bench {

/// This rank's part in a pattern.
struct Roles {
  std::vector<int> targets; ///< none or one
  std::vector<int> origins;
};

inline Roles one_way(const World& world) {
  Roles roles;
  if (world.rank() == 0) {
    roles.targets = {world.last()};
  }
  if (world.rank() == world.last()) {
    roles.origins = {0};
  }
  return roles;
}

inline Roles both_ways(const World& world) {
  if (world.rank() != 0 && world.rank() != world.last()) {
    return {};
  }
  const int other = world.last() - world.rank();
  return {{other}, {other}};
}

inline Roles all_to_last(const World& world) {
  Roles roles{{world.last()}, {}};
  if (world.rank() == world.last()) {
    roles.origins.resize(static_cast<std::size_t>(world.size()));
    std::iota(roles.origins.begin(), roles.origins.end(), 0);
  }
  return roles;
}

/// Orders every rank's loads and stores before this call against all that follow it.
inline void settle(World& world) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  world.barrier();
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

/// Where a rank's operations go.
struct Place {
  int rank;
  std::size_t index;
};

/// The operands of single-word operations. They outlive an iteration, as MPI needs, and stay in
/// registers where the API allows.
struct Operands {
  Word value = 1;
  Word expected = 0;
  Word result = 0;
};

enum class Contents { zeros, samples };

/// A window of the kind that -w asks for, with known contents.
template <class Window> class Arena {
public:
  Arena(const Step& step, Roles roles, std::size_t words, Contents contents = Contents::zeros)
      : step_{step}, roles_{std::move(roles)}, window_{step.world, std::max(words, usual_words),
                                                       step.options.memory} {
    std::fill(local().begin(), local().end(), 0);
    if (contents == Contents::samples) {
      fill_samples(local());
    }
    const int rank = is_origin() ? roles_.targets.front() : 0;
    const Word first = step.world.value_of(rank, static_cast<Word>(window_.first()));
    place_ = {rank, static_cast<std::size_t>(first)};
    settle(step.world);
  }

  [[nodiscard]] Window& window() { return window_; }
  [[nodiscard]] std::span<Word> local() const { return window_.local(); }
  [[nodiscard]] Place place() const { return place_; }
  [[nodiscard]] bool is_origin() const { return !roles_.targets.empty(); }
  [[nodiscard]] bool is_target() const { return !roles_.origins.empty(); }
  /// As the last timed iteration left them.
  [[nodiscard]] const Operands& operands() const { return operands_; }

  /// Times `issue(window, place, operands, iteration)` with the synchronisation that -s asks for.
  /// Afterwards every operation is complete, and visible in `local()`.
  template <class Issue> Timing time(Issue issue) {
    const Sync sync = step_.options.sync;
    return time_origins([&](Word first, Word end) {
      // A flush can be one instruction, so the loops around it must not choose at run time.
      if (sync == Sync::flush) {
        repeat(first, end, issue, std::integral_constant<Sync, Sync::flush>{});
      } else if (sync == Sync::flush_local) {
        repeat(first, end, issue, std::integral_constant<Sync, Sync::flush_local>{});
      } else {
        repeat(first, end, issue, sync);
      }
    });
  }

private:
  /// The timed loop. Everything in it is inlined, and what it reads is copied to its frame first.
  template <class Issue, class Mode>
  [[gnu::flatten, gnu::noinline]] void repeat(Word first, Word end, Issue issue, Mode sync) {
    const Place place = place_;
    Operands operands = operands_;
    for (Word iteration = first; iteration != end; ++iteration) {
      enter(sync, place.rank);
      issue(window_, place, operands, iteration);
      leave(sync, place.rank);
      keep(operands.result);
    }
    operands_ = operands;
  }

  Timing time_origins(const Loop& loop) {
    const Sync sync = step_.options.sync;
    const bool flushes = sync == Sync::flush || sync == Sync::flush_local;
    const bool all_take_part = sync == Sync::fence || sync == Sync::pscw;
    if (flushes) {
      window_.open();
    } else if (sync == Sync::fence) {
      window_.fence();
    } else if (sync == Sync::deferred_lock) {
      window_.defer_locks();
    }
    const Timing timing = measure(step_, [&](Word first, Word end) {
      if (is_origin()) {
        loop(first, end);
        return;
      }
      for (; all_take_part && first != end; ++first) {
        enter(sync, place_.rank);
        leave(sync, place_.rank);
      }
    });
    if (flushes) {
      window_.close();
    }
    settle(step_.world);
    return timing;
  }

  void enter(Sync sync, int rank) {
    if (sync == Sync::lock || sync == Sync::deferred_lock) {
      window_.lock(rank);
    } else if (sync == Sync::lock_all) {
      window_.lock_all();
    } else if (sync == Sync::pscw) {
      if (is_target()) {
        window_.post(origins_);
      }
      if (is_origin()) {
        window_.start(targets_);
      }
    }
  }

  void leave(Sync sync, int rank) {
    switch (sync) {
    case Sync::flush: window_.flush(rank); break;
    case Sync::flush_local: window_.flush_local(rank); break;
    case Sync::lock:
    case Sync::deferred_lock: window_.unlock(rank); break;
    case Sync::lock_all: window_.unlock_all(); break;
    case Sync::fence: window_.fence(); break;
    case Sync::pscw:
      if (is_origin()) {
        window_.complete();
      }
      if (is_target()) {
        window_.wait();
      }
    }
  }

  const Step& step_;
  Roles roles_;
  typename Window::Group origins_{roles_.origins};
  typename Window::Group targets_{roles_.targets};
  Window window_;
  Place place_{};
  Operands operands_;
};

} // namespace bench
