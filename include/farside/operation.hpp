#pragma once

// The general form of an operation, which every shorter call stands for.

#include <farside/element.hpp>
#include <farside/layout.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>

namespace farside {

/// A source of at most this many bytes is copied before the call returns.
inline constexpr std::size_t copied_source_bytes = 64;

inline constexpr int any_rank = -2;

/// A byte in a window. In a dynamic window, offsets are what `attach` returned on the target.
struct Address {
  int rank = 0;
  std::uint64_t offset = 0;
};

enum class SignalOp : std::uint8_t { add, set };

/// An update of one of the target's 64-bit signal slots, seen only after the operation's data.
struct Signal {
  std::size_t slot = 0;
  std::uint64_t value = 1;
  SignalOp op = SignalOp::add;
  /// Instead of a slot: the 64-bit element at this byte of the target's segment, a multiple of 8.
  /// The update is then one of the window's atomics.
  std::optional<std::uint64_t> offset = std::nullopt;
};

enum class Compare : std::uint8_t { at_least, equal, not_equal };

struct SignalCondition {
  std::size_t slot = 0;
  std::uint64_t value = 1;
  Compare compare = Compare::at_least;
  /// Who will send it. A wait fails if that rank dies; with `any_rank`, if any rank does.
  int from = any_rank;
};

enum class Action : std::uint8_t { put, get, accumulate, get_accumulate, compare_swap };

/// What a request waits for.
enum class Completion : std::uint8_t {
  remote, ///< the target has applied the operation, and any result is here
  local,  ///< the source may be reused, and any result is here
};

struct Operation {
  Action action = Action::put;
  Address target = {};
  /// The bytes moved. Every layout given has this size.
  std::size_t bytes = 0;
  /// Unused by get and by `Op::no_op`. The desired value of a compare-and-swap.
  const void* source = nullptr;
  void* result = nullptr;
  /// Compare-and-swap takes one element of at most 8 bytes, and compares bit for bit.
  const void* expected = nullptr;
  ElementType type = ElementType::uint8;
  Op op = Op::replace;
  /// Null means contiguous. For atomics, the target's blocks hold whole elements.
  const Layout* source_layout = nullptr;
  const Layout* target_layout = nullptr;
  const Layout* result_layout = nullptr;
  std::optional<Signal> signal = std::nullopt;
};

} // namespace farside
