#pragma once

#include "transport/progress/engine.hpp"

#include <chrono>
#include <optional>
#include <string>

namespace farside::transport {

void report_stall(std::chrono::steady_clock::duration waited, const std::string& what);

/// While one exists, it notes when its thread first has to wait. One within another notes nothing.
class WaitWitness {
public:
  WaitWitness() noexcept;
  WaitWitness(const WaitWitness&) = delete;
  WaitWitness& operator=(const WaitWitness&) = delete;
  ~WaitWitness();

  [[nodiscard]] bool is_outermost() const noexcept;
  std::optional<std::chrono::steady_clock::time_point> first_wait;
};

/// While one exists, this thread's waits do not call the idle hook, and so no code of MPI's.
class HookBlock {
public:
  HookBlock() noexcept;
  HookBlock(const HookBlock&) = delete;
  HookBlock& operator=(const HookBlock&) = delete;
  ~HookBlock();
};

/// The one way to wait: `for (Wait wait{...}; !done();) wait.step(describe);`. It makes progress,
/// gives up the core when that helps, keeps the host's MPI going, and explains a stall. The caller
/// holds no lock.
class Wait {
public:
  using Clock = std::chrono::steady_clock;

  Wait(Engine& engine, Worker& worker) noexcept : engine_{engine}, worker_{worker} {}

  /// One round. `describe()` says what is waited for, and is printed once if that takes too long.
  template <class Describe> void step(Describe describe) {
    step();
    if (stalled_) [[unlikely]] {
      stalled_ = false;
      report_stall(elapsed(), describe());
    }
  }
  void step();

  /// Coarse, and 0 for the first rounds, so that a short wait never reads the clock.
  [[nodiscard]] Clock::duration elapsed() const noexcept { return now_ - start_; }
  /// Whether it is time to suspect peers. Watching a remote one costs a connection.
  [[nodiscard]] bool is_slow() const noexcept { return elapsed() > std::chrono::milliseconds{50}; }
  void depend_on(Peer& peer) const noexcept {
    if (is_slow()) {
      engine_.watch(peer);
    }
  }

  /// True once `trouble` has held for a while. What a peer sent just before it left, or before it
  /// revoked a window, may arrive after the news of that, and must still count.
  bool gives_up(bool trouble) noexcept;

private:
  Engine& engine_;
  Worker& worker_;
  unsigned rounds_ = 0;
  bool active_ = false;
  bool yielding_ = false;
  bool stalled_ = false;
  bool reported_ = false;
  Clock::time_point start_;
  Clock::time_point now_;
  Clock::time_point last_active_;
  unsigned troubled_rounds_ = 0;
  Clock::time_point troubled_since_;
};

} // namespace farside::transport
