#pragma once

#include "team/courier.hpp"

#include <mutex>

namespace farside::sync {

/// Makes progress until `done()`, which it calls under `lock`, while another thread of this rank
/// is getting a window's lock.
template <class Done>
void await_sibling(const team::Courier& courier, std::unique_lock<std::mutex>& lock, Done done) {
  for (transport::Wait wait = courier.wait(); !done(); lock.lock()) {
    lock.unlock();
    wait.step(
        [&] { return courier.describe("an operation") + " waits for another thread's lock"; });
  }
}

} // namespace farside::sync
