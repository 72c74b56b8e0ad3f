#pragma once

// What farside knows of libfabric's providers by name, from their source. libfabric has no
// attribute for who does the work: tcp reports automatic progress and needs the target's CPU for
// every byte, while cxi reports manual progress and needs it for none.

#include <farside/settings.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

namespace farside::transport::ofi {

/// "verbs" of "verbs;ofi_rxm".
constexpr std::string_view core_of(std::string_view provider) noexcept {
  return provider.substr(0, provider.find(';'));
}

/// The most that the cards of a provider serve. Empty for one that farside does not know.
constexpr std::optional<Offload> known_offload(std::string_view provider) noexcept {
  struct Family {
    std::string_view core;
    Offload most;
  };
  constexpr std::array<Family, 10> families{{
      {"cxi", Offload::atomics},
      {"verbs", Offload::transfers},
      {"efa", Offload::transfers},
      // These have cards, but run their protocols on the CPU.
      {"psm2", Offload::none},
      {"psm3", Offload::none},
      {"opx", Offload::none},
      {"net", Offload::none},
      {"tcp", Offload::none},
      {"udp", Offload::none},
      {"sockets", Offload::none},
  }};
  for (const Family& family : families) {
    if (family.core == core_of(provider)) {
      return family.most;
    }
  }
  return std::nullopt;
}

/// What an open provider says of itself.
struct Abilities {
  bool rma = false;
  bool emulated_rma = false; ///< with messages
  bool word_atomics = false; ///< 64-bit sum and compare-and-swap
  bool automatic_progress = false;
};

/// What the target's card serves while its CPU does nothing. Never `coherent_atomics`, which no
/// provider promises.
constexpr Offload offload_of(std::string_view provider, Abilities has) noexcept {
  if (!has.rma || has.emulated_rma || provider.ends_with(";ofi_rxd")) {
    return Offload::none;
  }
  const Offload most =
      known_offload(provider).value_or(has.automatic_progress ? Offload::atomics : Offload::none);
  // ofi_rxm hands reads and writes down to its core provider, and sends atomics as messages.
  const bool atomics = has.word_atomics && !provider.ends_with(";ofi_rxm");
  return std::min(most, atomics ? Offload::atomics : Offload::transfers);
}

} // namespace farside::transport::ofi
