#pragma once

// The one choice of path. It is a function of plain values, so that it can be read and tested as
// a table.

#include "transport/backend.hpp"
#include "transport/stream/wire.hpp"
#include "window/native/pieces.hpp"

#include <farside/raw_window.hpp>
#include <farside/settings.hpp>

#include <optional>

namespace farside::detail {

enum class Plan : std::uint8_t {
  nothing,       ///< no byte would move
  direct,        ///< by load and store
  own_region,    ///< the same, once this rank's own attached region has been found
  word,          ///< in a batch, sharing one command with others of its kind
  command,       ///< in a batch, as one command
  commands,      ///< in batches, cut to fit
  native,        ///< as the back end's own reads or writes
  pinned_native, ///< the same, between two questions to the owner of a dynamic window's region
  lone,          ///< as `card`; but in a batch if it is part of a run, and the target answers
  card,          ///< as the card's reads, writes or atomics, with no help from the target
  staged,        ///< the same through buffers at the origin, and complete on return
};

/// How a rank's segment can be reached.
struct Reach {
  Path path;
  bool dynamic;
  CardUse card;
  /// Of the back end that leads there.
  const transport::Traits& traits;
  const Settings& settings;
};

/// A card takes this many small operations in about the time of a round trip. More are a run.
inline constexpr std::uint64_t lone_operations = 16;
/// The most that `Plan::command` moves.
inline constexpr std::size_t longest_command = 1800;
/// Up to here data shares its signal's message, which saves a round trip.
inline constexpr std::size_t rides_with_signal = 2048;

/// For a transfer that goes by batch in any case.
inline Plan plan_batched(const Transfer& transfer) noexcept {
  if (!transfer.is_contiguous() || transfer.bytes > longest_command) {
    return Plan::commands;
  }
  // A request that waits for the target needs a command of its own.
  const bool is_tracked =
      transfer.confirmed || (transfer.tracker != nullptr && transfer.has_result());
  const bool is_word = transfer.bytes <= transport::wire::longest_word && !is_tracked &&
                       (!transfer.is_atomic() || transfer.bytes == transfer.element());
  return is_word ? Plan::word : Plan::command;
}

inline bool prefers_native(const Transfer& transfer, const Reach& reach) noexcept {
  /// Pinning a dynamic region, or waiting to signal, costs a round trip that must be earned.
  constexpr std::size_t detour_factor = 8;

  if (transfer.is_atomic() || !transfer.is_contiguous() || reach.traits.max_transfer == 0 ||
      (transfer.signalled && transfer.bytes <= rides_with_signal)) {
    return false;
  }
  if (reach.settings.transfer != TransferMode::automatic) {
    return reach.settings.transfer == TransferMode::native;
  }
  if (reach.dynamic && transfer.tracker != nullptr) { // pinning waits, and a request must not
    return false;
  }
  if (reach.settings.native_threshold != 0) {
    return transfer.bytes >= reach.settings.native_threshold;
  }
  const bool detour = transfer.signalled || reach.dynamic;
  const transport::Traits& traits = reach.traits;
  const bool reads = transfer.action == Action::get && !detour;
  return transfer.bytes / (detour ? detour_factor : 1) >= traits.native_threshold ||
         (reads && transfer.bytes >= traits.native_read_threshold);
}

/// For an atomic that no CPU at the target may apply.
inline Plan plan_card_atomic(const Transfer& transfer, Atomicity atomicity) noexcept {
  const bool is_word = transfer.element() == 4 || transfer.element() == 8;
  return transfer.source_layout == nullptr && transfer.result_layout == nullptr &&
                 (atomicity == Atomicity::declared ||
                  (atomicity == Atomicity::card_words && is_word))
             ? Plan::card
             : Plan::staged;
}

/// For unmapped memory that the card can reach. Nothing if the target's CPU is to serve it.
inline std::optional<Plan> plan_for_card(const Transfer& transfer, const Reach& reach) noexcept {
  if (transfer.is_atomic()) {
    // The CPU updates a wider element under a lock, which the card would not take.
    const bool is_one =
        transfer.is_contiguous() && transfer.bytes == transfer.element() && transfer.bytes <= 8;
    return reach.card.atomicity == Atomicity::coherent && reach.path == Path::network && is_one
               ? std::optional{Plan::lone}
               : std::nullopt;
  }
  const TransferMode mode = reach.settings.transfer;
  const std::size_t threshold = reach.settings.native_threshold != 0
                                    ? reach.settings.native_threshold
                                    : reach.traits.native_threshold;
  const bool signal_needs_cpu = transfer.signalled && !reach.card.synchronizes();
  if (mode == TransferMode::batched || (signal_needs_cpu && transfer.bytes <= rides_with_signal)) {
    return std::nullopt;
  }
  if (!reach.card.served) {
    const bool packs = transfer.source_layout != nullptr || transfer.result_layout != nullptr;
    return packs && is_fragmented(transfer) ? Plan::staged : Plan::card;
  }
  if (reach.path != Path::network || is_fragmented(transfer)) {
    return std::nullopt;
  }
  // A signal waits for its data, and would wait longer for a batch.
  return mode == TransferMode::native || transfer.signalled || transfer.bytes >= threshold
             ? Plan::card
             : Plan::lone;
}

/// Whether `count` small elements of a list go together by batch, if that is the plan of one alone.
inline bool batches_as_list(Plan plan, std::size_t count) noexcept {
  switch (plan) {
  case Plan::own_region:
  case Plan::card:
  case Plan::staged: return false;
  case Plan::lone: return count > lone_operations;
  default: return true;
  }
}

/// Whether a deferred lock may keep it, whatever its plan. It then goes in the batch of the lock's
/// request; but a lock by the card has no batch, and issues it afterwards.
inline bool may_ride(const Transfer& transfer, const CardUse& card) noexcept {
  return transfer.tracker == nullptr && !transfer.signalled &&
         (!transfer.is_atomic() || card.cpu_applies() || card.synchronizes());
}

inline Plan plan(const Transfer& transfer, const Reach& reach) noexcept {
  if (transfer.bytes == 0 || !(transfer.has_source() || transfer.has_result())) {
    return Plan::nothing;
  }
  if (transfer.is_atomic() && !reach.card.cpu_applies()) {
    return plan_card_atomic(transfer, reach.card.atomicity);
  }
  if (reach.path == Path::direct) {
    return reach.dynamic ? Plan::own_region : Plan::direct;
  }
  if (reach.card.transfers()) {
    if (const std::optional<Plan> by_card = plan_for_card(transfer, reach)) {
      return *by_card;
    }
  }
  if (prefers_native(transfer, reach)) {
    return reach.dynamic ? Plan::pinned_native : Plan::native;
  }
  return plan_batched(transfer);
}

} // namespace farside::detail
