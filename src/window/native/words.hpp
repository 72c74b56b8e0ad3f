#pragma once

// Card atomics on the 64-bit words of a rank's control block: those of locks, and signals.

#include "window/native/line.hpp"

#include <cstddef>
#include <optional>

namespace farside::detail {

/// An add, or with `expected` a compare-and-swap. Adding 0 reads.
struct WordOp {
  int rank;
  std::size_t word; ///< its offset in CardWords
  std::uint64_t operand;
  std::optional<std::uint64_t> expected = std::nullopt;

  // The outcome
  std::uint64_t found = 0;
  bool lost = false; ///< the rank is, and `found` means nothing
};

/// Posts all at once, and waits for them: one round trip. Throws if the window is revoked. The
/// caller holds no lock.
void exchange(Targets& targets, std::span<WordOp> ops, const char* call);
/// Does not wait, and drops one for a rank that is lost. `tracker` may be null.
void send(Targets& targets, const WordOp& op, transport::Tracker* tracker = nullptr);

/// Signals after all that the port has issued to the target.
void send_signal(const Line& line, const Signal& signal);

} // namespace farside::detail
