#pragma once

// What the handles of teams and contexts point to.

#include "core/text.hpp"

#include <farside/context.hpp>
#include <farside/raw_window.hpp>
#include <farside/team.hpp>

#include <shmem.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

struct farside_shmem_team {
  /// Nothing once it has been destroyed.
  std::optional<farside::Team> team;
  /// The members' numbers in the world, which rise or fall. Empty for the world itself.
  std::vector<int> pes;
  shmem_team_config_t config{};

  [[nodiscard]] int in_world(int pe) const noexcept {
    return pes.empty() ? pe : pes[static_cast<std::size_t>(pe)];
  }
};

struct farside_shmem_context {
  farside::RawView view = farside::RawWindow{};
  /// Of its team. 0 unless it is in use, so that one test of a PE finds all that can be wrong.
  unsigned size = 0;
  const int* pes = nullptr; ///< as the team has them
  bool completes_stores = true;
  std::atomic<bool> is_batching = false;
  shmem_team_t team = SHMEM_TEAM_WORLD;
  std::optional<farside::Context> context; ///< nothing for the default one
};

namespace farside::shmem {

/// Never frees one, so that a call with a handle that was destroyed gets an error, not a crash,
/// until its turn comes again. Thread-safe.
template <class Object> class Handles {
public:
  Object& take() {
    const std::scoped_lock lock{mutex_};
    constexpr std::size_t least_resting = 16;
    if (resting_.size() <= least_resting) {
      return all_.emplace_back();
    }
    Object& oldest = *resting_.front();
    resting_.pop_front();
    return oldest;
  }

  void give_back(Object& object) {
    const std::scoped_lock lock{mutex_};
    std::destroy_at(&object);
    resting_.push_back(std::construct_at(&object));
  }

  template <class Test> [[nodiscard]] std::vector<Object*> those_that(Test test) {
    const std::scoped_lock lock{mutex_};
    std::vector<Object*> found;
    for (Object& object : all_) {
      if (test(object)) {
        found.push_back(&object);
      }
    }
    return found;
  }

private:
  std::mutex mutex_;
  std::deque<Object> all_;
  std::deque<Object*> resting_;
};

} // namespace farside::shmem
