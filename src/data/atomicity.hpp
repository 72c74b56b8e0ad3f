#pragma once

// How single atomics and vectorised accumulates on one segment stay atomic with each other.
//
// A segment starts lock-free: an atomic announces itself in its thread's slot, sees that the
// segment is still lock-free, and uses one CPU instruction. The first bulk accumulate switches the
// segment for good: it marks it, fences every thread of the node with membarrier, and waits for
// the announcements to clear. From then on every atomic takes the lock of its stripe.

#include "core/os/process_id.hpp"
#include "data/run.hpp"
#include "memory/announcements.hpp"

#include <farside/element.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

namespace farside {

/// In shared memory, one for each segment. All zeros at first.
struct alignas(64) AtomicControl {
  static constexpr std::uint32_t lock_free = 0;
  static constexpr std::uint32_t switching = 1;
  static constexpr std::uint32_t switched = 2;

  struct alignas(64) Stripe {
    std::atomic<ProcessId> holder;
  };

  std::atomic<std::uint32_t> mode;
  /// A coherent card applies atomics too. It takes no lock, so the segment never switches.
  std::atomic<bool> shared_with_card;
  std::array<Stripe, 8> stripes;
};

/// One segment's atomics, as this process applies them.
class AtomicDomain {
public:
  AtomicDomain() = default;
  /// `neighbors` are all processes that map the segment, and outlive this.
  AtomicDomain(AtomicControl& control, std::span<const Neighbor* const> neighbors) noexcept
      : control_{&control}, neighbors_{neighbors} {}

  [[nodiscard]] const std::atomic<std::uint32_t>& mode() const noexcept { return control_->mode; }

  /// Applies `op` to the elements of `run`, whose offset counts in the segment and whose first
  /// block is at `first`. `source` and `result` are packed; `result` may be null.
  void update(std::byte* first, const Run& run, ElementType type, Op op, const std::byte* source,
              std::byte* result) const noexcept;

  /// `bytes` is 1, 2, 4 or 8.
  void compare_swap(std::byte* target, std::uint64_t offset, std::size_t bytes,
                    const std::byte* expected, const std::byte* desired,
                    std::byte* result) const noexcept;

private:
  void switch_to_locks() const noexcept;

  AtomicControl* control_ = nullptr;
  std::span<const Neighbor* const> neighbors_;
};

} // namespace farside
