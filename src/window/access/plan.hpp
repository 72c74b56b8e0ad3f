#pragma once

// The one choice of path. It is a function of plain values, so that it can be read and tested as
// a table.

#include "transport/backend.hpp"
#include "window/access/transfer.hpp"

#include <farside/raw_window.hpp>
#include <farside/settings.hpp>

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
  nic_atomic,    ///< as the back end's own atomics
};

/// How a rank's segment can be reached.
struct Reach {
  Path path;
  bool dynamic;
  bool nic_atomics;
  /// Of the back end that leads there.
  const transport::Traits& traits;
  const Settings& settings;
};

/// The most that `Plan::command` moves.
inline constexpr std::size_t longest_command = 1800;

/// For a transfer that goes by batch in any case.
inline Plan plan_batched(const Transfer& transfer) noexcept {
  if (!transfer.is_contiguous() || transfer.bytes > longest_command) {
    return Plan::commands;
  }
  const bool is_word = transfer.bytes <= 8 && !transfer.has_result() && !transfer.confirmed &&
                       (!transfer.is_atomic() || transfer.bytes == transfer.element());
  return is_word ? Plan::word : Plan::command;
}

inline bool prefers_native(const Transfer& transfer, const Reach& reach) noexcept {
  /// Up to here data shares its signal's message, which saves a round trip.
  constexpr std::size_t rides_with_signal = 2048;
  /// Pinning a dynamic region, or waiting to signal, costs a round trip that must be earned.
  constexpr std::size_t detour_factor = 8;

  if (transfer.is_atomic() || !transfer.is_contiguous() || reach.traits.max_transfer == 0 ||
      (transfer.signalled && transfer.bytes <= rides_with_signal)) {
    return false;
  }
  if (reach.settings.transfer != TransferMode::automatic) {
    return reach.settings.transfer == TransferMode::native;
  }
  if (reach.settings.native_threshold != 0) {
    return transfer.bytes >= reach.settings.native_threshold;
  }
  const bool detour = transfer.signalled || reach.dynamic;
  return transfer.bytes / (detour ? detour_factor : 1) >= reach.traits.native_threshold;
}

inline Plan plan(const Transfer& transfer, const Reach& reach) noexcept {
  if (transfer.bytes == 0 || !(transfer.has_source() || transfer.has_result())) {
    return Plan::nothing;
  }
  if (transfer.is_atomic() && reach.nic_atomics) {
    return Plan::nic_atomic;
  }
  if (reach.path == Path::direct) {
    return reach.dynamic ? Plan::own_region : Plan::direct;
  }
  if (prefers_native(transfer, reach)) {
    return reach.dynamic ? Plan::pinned_native : Plan::native;
  }
  return plan_batched(transfer);
}

} // namespace farside::detail
