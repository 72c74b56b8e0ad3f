#pragma once

#include "data/atomicity.hpp"
#include "data/scattered.hpp"
#include "team/roster.hpp"
#include "transport/stream/tracker.hpp"
#include "transport/stream/wire.hpp"
#include "window/health.hpp"
#include "window/segments.hpp"

#include <farside/operation.hpp>

namespace farside::detail {

/// An Operation that has been checked, in its plainest form: a layout that remains is not
/// contiguous, and a buffer that the operation does not use is null.
struct Transfer {
  /// Only copies: `check` does the rest.
  explicit Transfer(const Operation& operation) noexcept
      : action{operation.action}, rank{operation.target.rank},
        offset{static_cast<std::int64_t>(operation.target.offset)}, bytes{operation.bytes},
        type{operation.type}, op{action == Action::compare_swap ? Op::replace : operation.op},
        source{static_cast<const std::byte*>(operation.source)},
        result{static_cast<std::byte*>(operation.result)}, expected{static_cast<const std::byte*>(
                                                               operation.expected)},
        source_layout{operation.source_layout}, target_layout{operation.target_layout},
        result_layout{operation.result_layout}, signalled{operation.signal.has_value()} {}

  Action action;
  int rank;
  std::int64_t offset;
  std::size_t bytes;
  ElementType type;
  Op op;
  const std::byte* source;
  std::byte* result;
  const std::byte* expected;
  const Layout* source_layout;
  const Layout* target_layout;
  const Layout* result_layout;
  bool signalled;

  /// A request to tell, and whether it wants to hear that a put or accumulate has been applied.
  transport::Tracker* tracker = nullptr;
  bool confirmed = false;

  [[nodiscard]] bool is_atomic() const noexcept { return action >= Action::accumulate; }
  [[nodiscard]] bool has_source() const noexcept {
    return action != Action::get && !(is_atomic() && op == Op::no_op);
  }
  [[nodiscard]] bool has_result() const noexcept {
    return action != Action::put && action != Action::accumulate;
  }
  [[nodiscard]] bool is_contiguous() const noexcept {
    return source_layout == nullptr && target_layout == nullptr && result_layout == nullptr;
  }
  /// Whether its request is complete once a batch has it, which then orders as a flush does.
  [[nodiscard]] bool completes_in_batch() const noexcept {
    return tracker != nullptr && !confirmed && !has_result();
  }
  [[nodiscard]] std::size_t element() const noexcept { return is_atomic() ? size_of(type) : 1; }
  /// For one of at most `wire::longest_word` bytes.
  [[nodiscard]] transport::wire::WordKind word_kind() const noexcept {
    return is_atomic()
               ? transport::wire::WordKind{action, type, op, static_cast<std::uint8_t>(bytes)}
               : transport::wire::WordKind::copying(action, bytes);
  }
  /// The lowest offset that it touches at the target, and one past the highest.
  [[nodiscard]] std::int64_t low() const noexcept {
    return offset + (target_layout != nullptr ? target_layout->lower_bound() : 0);
  }
  [[nodiscard]] std::int64_t high() const noexcept {
    return offset + (target_layout != nullptr ? target_layout->upper_bound()
                                              : static_cast<std::int64_t>(bytes));
  }
};

/// The same on another element of a list.
inline Transfer element_of(Transfer transfer, const Scattered& elements, std::size_t i) noexcept {
  transfer.offset = static_cast<std::int64_t>(elements.offset(i));
  transfer.source = elements.source_of(i);
  transfer.expected = elements.expected_of(i);
  transfer.result = elements.result_of(i);
  return transfer;
}

/// Throws, naming `window` and the cause, unless the segments can take `operation`.
Transfer check(const Operation& operation, const Segments& segments, const team::Roster& roster,
               const Health& window);
/// The part of that which is about an atomic's type and operation.
void check_elements(const Health& window, const Segments& segments, const Operation& operation);
const char* name_of(Action action) noexcept;
/// The same, but "signal" for one that is nothing else.
const char* call_of(const Operation& operation) noexcept;
/// Whether a segment with that many slots and bytes has the signal's place.
inline bool fits(const Signal& signal, std::size_t slots, std::uint64_t bytes) noexcept {
  return signal.offset ? *signal.offset % sizeof signal.value == 0 &&
                             *signal.offset / sizeof signal.value < bytes / sizeof signal.value
                       : signal.slot < slots;
}
void check_signal_slot(std::size_t slot, std::size_t slots, const Health& window, const char* call);

/// Carries it out by load and store on a segment whose offset 0 is at `base`.
void apply_directly(const Transfer& transfer, std::byte* base,
                    const AtomicDomain& atomics) noexcept;

} // namespace farside::detail
