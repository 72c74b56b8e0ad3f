#include "transport/progress/wait.hpp"

#include <sched.h>

namespace farside::transport {
namespace {

using namespace std::chrono_literals;

constexpr unsigned rounds_per_check = 32;
/// Longer than a round trip. Past it, the other side has probably no core to answer on.
constexpr auto spin_limit = 100us;
constexpr auto grace = 200ms;
constexpr unsigned grace_rounds = 64;

__thread WaitWitness* witness __attribute__((tls_model("initial-exec"))) = nullptr;
thread_local int hook_blocks = 0;

} // namespace

HookBlock::HookBlock() noexcept { ++hook_blocks; }
HookBlock::~HookBlock() { --hook_blocks; }

WaitWitness::WaitWitness() noexcept { witness = witness != nullptr ? witness : this; }
WaitWitness::~WaitWitness() { witness = is_outermost() ? nullptr : witness; }
bool WaitWitness::is_outermost() const noexcept { return witness == this; }

void Wait::step() {
  if (witness != nullptr && !witness->first_wait) [[unlikely]] {
    witness->first_wait = Clock::now();
  }
  const bool happened = engine_.progress_and_serve(worker_);
  active_ |= happened;
  const bool is_check = ++rounds_ % rounds_per_check == 0 || yielding_;

  if (is_check) {
    now_ = Clock::now();
    if (start_ == Clock::time_point{}) {
      start_ = last_active_ = now_;
    }
    if (std::exchange(active_, false)) {
      last_active_ = now_;
    }
    yielding_ = now_ - last_active_ > spin_limit && engine_.settings().yield != Switch::off;
    if (elapsed() > spin_limit) {
      if (engine_.is_stopped()) {
        fail(ErrorCode::invalid_argument, "the runtime has shut down");
      }
      engine_.progress(engine_.first_worker()); // its open batches may be what the peer waits for
      if (hook_blocks == 0) {
        engine_.call_idle_hook();
      }
      const auto limit = engine_.settings().stall_warning;
      if (limit != 0ms && elapsed() >= limit && !std::exchange(reported_, true)) {
        stalled_ = true;
      }
    }
  }
  if (!happened && (yielding_ || engine_.is_crowded())) {
    ::sched_yield();
  }
}

bool Wait::gives_up(bool trouble) noexcept {
  if (!trouble) {
    return false;
  }
  if (troubled_rounds_++ == 0) {
    troubled_since_ = Clock::now();
  }
  return troubled_rounds_ > grace_rounds && Clock::now() - troubled_since_ > grace;
}

void report_stall(Wait::Clock::duration waited, const std::string& what) {
  warn(text("stalled for ", std::chrono::duration_cast<std::chrono::milliseconds>(waited).count(),
            " ms: ", what));
}

} // namespace farside::transport
