#pragma once

// Calls travel as letters to a window: a bundle of them goes out, and receipts come back.
//
// The program's calls are of generation 0, and those of a function are of one more than its own.
// A rank runs no function while the next generation has used up its credit with some target. The
// latest generation that exists can therefore always run, so no flood can deadlock; and each
// generation holds a bounded amount of memory, so a function never has to wait for room.

#include <cstdint>

namespace farside::detail::letters {

/// Starts each letter.
struct Head {
  std::uint64_t generation;
  /// In a receipt: the size of the bundle that has now run to its end, or 0 if more is to come.
  std::uint64_t finished = 0;
};

/// In the place of `Head::finished`: the window is closed there, and no more of them will run.
inline constexpr std::uint64_t refused = UINT64_MAX;

/// In a bundle: the records of consecutive calls of one function follow.
struct Series {
  std::uint64_t function;
  std::uint32_t bytes;
  std::uint32_t is_awaited; ///< by a request, and then it has one call
};

/// In a receipt: the result, or what went wrong, follows.
enum class Outcome : std::uint8_t { returned, failed, failed_unawaited };

constexpr std::uint64_t tag(int sender, bool is_receipt) noexcept {
  return 2 * static_cast<std::uint64_t>(sender) + (is_receipt ? 1 : 0);
}

} // namespace farside::detail::letters
