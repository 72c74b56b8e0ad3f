#pragma once

// How FARSIDE_OFFLOAD and what a network back end finds come together in its Traits.

#include "core/text.hpp"
#include "transport/backend.hpp"

#include <string_view>

namespace farside::transport {

/// Whether a back end has the two atomics on which locks and signals are built. `limit` is as
/// `Backend::atomic_limit`.
template <class Limit> bool has_word_atomics(const Limit& limit) {
  return limit(AtomicKind{AtomicForm::fetch, ElementType::uint64, Op::sum}) != 0 &&
         limit(AtomicKind{AtomicForm::compare_swap, ElementType::uint64, Op::replace}) != 0;
}

constexpr std::string_view name_of(Offload level) noexcept {
  switch (level) {
  case Offload::automatic: return "auto";
  case Offload::none: return "none";
  case Offload::transfers: return "transfers";
  case Offload::atomics: return "atomics";
  case Offload::coherent_atomics: return "coherent_atomics";
  }
  return "";
}

/// Sets `traits.offload` to `wanted`, or to `found` if that is `automatic`, and tells of it in the
/// details. Throws `transport` if the back end lacks the very calls that the level needs.
inline void settle_offload(Traits& traits, Offload wanted, Offload found, bool word_atomics) {
  traits.offload = wanted == Offload::automatic ? found : wanted;
  if (traits.offload >= Offload::transfers && traits.max_transfer == 0) {
    fail(ErrorCode::transport, "FARSIDE_OFFLOAD=", name_of(wanted), " needs RMA, which ",
         traits.name, " lacks here");
  }
  if (traits.offload >= Offload::atomics && !word_atomics) {
    fail(ErrorCode::transport, "FARSIDE_OFFLOAD=", name_of(wanted),
         " needs 64-bit add and compare-and-swap, which ", traits.name, " lacks");
  }
  if (traits.offload != Offload::none || found != Offload::none) {
    traits.details += text(", offload ", name_of(traits.offload),
                           traits.offload != found ? " by FARSIDE_OFFLOAD" : "");
  }
}

} // namespace farside::transport
