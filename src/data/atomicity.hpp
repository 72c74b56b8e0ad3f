#pragma once

// How single atomics and vectorised accumulates on one segment stay atomic with each other.
//
// A segment starts lock-free: an atomic announces itself in its thread's slot, sees that the
// segment is still lock-free, and uses one CPU instruction. Once bulk work has added up, it
// switches the segment: it marks it, fences every thread of the node with membarrier, and waits for
// the announcements to clear. Every atomic then takes the lock of its stripe, and uses plain loads
// and stores. Once single atomics have used the credit up, one of them takes all stripes and
// switches back. Either change costs about what the work since the last one has lost without it.

#include "core/os/process_id.hpp"
#include "data/run.hpp"
#include "data/scattered.hpp"
#include "memory/announcements.hpp"

#include <farside/element.hpp>
#include <farside/operation.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

namespace farside {

/// In shared memory, one for each segment. All zeros at first.
struct alignas(64) AtomicControl {
  /// In between, the mode is an odd number that is new for each switch.
  static constexpr std::uint32_t lock_free = 0;
  static constexpr std::uint32_t switched = 2;
  /// Each element of bulk work earns one credit, up to twice this, and at this the segment
  /// switches.
  static constexpr std::uint32_t credit_to_switch = 4096;
  static constexpr std::uint32_t cost_of_single = 8;

  struct alignas(64) Stripe {
    std::atomic<ProcessId> holder;
  };

  std::atomic<std::uint32_t> mode;
  /// A coherent card applies atomics too. It takes no lock, so the segment never switches.
  std::atomic<bool> shared_with_card;
  std::atomic<std::uint32_t> switches;
  /// Only a guide, so changes to it may get lost.
  alignas(64) std::atomic<std::uint32_t> credit;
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

  /// Carries out any action on each of the elements, in order, in a segment whose offset 0 is at
  /// `base`. A list `is_bulk`; single calls that happen to travel together are not.
  void scatter(Action action, std::byte* base, const Scattered& elements, ElementType type, Op op,
               bool is_bulk) const noexcept;

private:
  /// For consecutive elements within one stripe, of a segment that has seen only such work of late.
  bool try_short_bulk(std::byte* first, const Run& run, std::size_t size, ElementType type, Op op,
                      const std::byte* source, std::byte* result) const noexcept;
  void update_under_locks(std::byte* first, const Run& run, ElementType type, Op op,
                          const std::byte* source, std::byte* result) const noexcept;
  void update_scattered(std::byte* base, Scattered elements, ElementType type,
                        Op op) const noexcept;
  // These hold no lock.
  void note_bulk(std::uint64_t elements) const noexcept;
  void note_single() const noexcept;
  void switch_to_locks() const noexcept;

  AtomicControl* control_ = nullptr;
  std::span<const Neighbor* const> neighbors_;
};

} // namespace farside
