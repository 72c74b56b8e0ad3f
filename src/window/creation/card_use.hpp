#pragma once

// How ranks come to agree on what their cards do for a window.

#include "window/segments.hpp"

#include <algorithm>

namespace farside::detail {

/// What one rank can do and asks for, or all of them. It has no padding to send.
struct CardOffer {
  Offload offload = Offload::none;
  std::uint8_t served = 1;      ///< it has a progress thread
  std::uint8_t aligned = 1;     ///< its offsets are as aligned as its addresses, up to 8 bytes
  std::uint8_t swaps_words = 1; ///< its card has compare-and-swap on 4 bytes too
  std::uint8_t favors_single_atomics = 0;
  std::uint64_t declared = 0; ///< the atomics that it has declared, if its card has them all

  /// What holds for both.
  [[nodiscard]] CardOffer with(const CardOffer& other) const noexcept {
    return {std::min(offload, other.offload),
            std::min(served, other.served),
            std::min(aligned, other.aligned),
            std::min(swaps_words, other.swaps_words),
            std::min(favors_single_atomics, other.favors_single_atomics),
            declared == other.declared ? declared : 0};
  }
};

inline Atomicity choose_atomicity(const CardOffer& all) noexcept {
  const bool aligned = all.aligned != 0;
  const bool coherent = all.offload == Offload::coherent_atomics;
  if (aligned && coherent && all.served != 0) {
    return Atomicity::coherent;
  }
  if (aligned && all.declared != 0) {
    return Atomicity::declared;
  }
  if (all.offload < Offload::atomics) {
    return Atomicity::cpu;
  }
  if (aligned && all.swaps_words != 0 && (coherent || all.favors_single_atomics != 0)) {
    return Atomicity::card_words;
  }
  return all.served != 0 ? Atomicity::cpu : Atomicity::card_lock;
}

inline CardUse choose_card_use(const CardOffer& all) noexcept {
  return {all.offload, choose_atomicity(all), all.served != 0, all.aligned != 0};
}

} // namespace farside::detail
