#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace farside::test {

/// False if `condition` does not come true in far more time than anything takes that works.
inline bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{30};
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::microseconds{200});
  }
  return true;
}

} // namespace farside::test
