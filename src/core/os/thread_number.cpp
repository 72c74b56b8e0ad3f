#include "core/os/thread_number.hpp"

#include <farside/detail/direct.hpp>

#include <utility>

namespace farside {

__thread std::uint32_t detail::thread_number __attribute__((tls_model("initial-exec"))) = 0;

namespace {

using detail::thread_number;

/// A thread's hold on its number. The next holder goes on with the same tallies, so taking one
/// acquires what giving it back has released.
class NumberLease {
public:
  NumberLease() noexcept {
    for (std::uint32_t number = 1; number < thread_numbers && thread_number == 0; ++number) {
      thread_number = taken[number].exchange(true, std::memory_order_acquire) ? 0 : number;
    }
  }
  NumberLease(const NumberLease&) = delete;
  NumberLease& operator=(const NumberLease&) = delete;
  ~NumberLease() { taken[std::exchange(thread_number, 0)].store(false, std::memory_order_release); }

private:
  static constinit inline std::array<std::atomic<bool>, thread_numbers> taken{};
};

} // namespace

std::uint32_t number_this_thread() noexcept {
  static thread_local bool has_asked = false; // so that a later destructor finds 0
  if (!std::exchange(has_asked, true)) {
    static thread_local const NumberLease lease;
  }
  return thread_number;
}

} // namespace farside
