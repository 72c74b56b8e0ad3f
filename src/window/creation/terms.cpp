#include "window/creation/terms.hpp"

#include "core/faults.hpp"

namespace farside::detail {
namespace {

std::string difference(const Demands& demands, const Demands& first) {
  if (demands.flavor != first.flavor) {
    return text("another flavor of window than rank 0");
  }
  if (demands.signals != first.signals) {
    return text(demands.signals, " signal slots, and rank 0 for ", first.signals);
  }
  if (demands.functions != first.functions) {
    return text(demands.functions == 0 || first.functions == 0
                    ? "another WindowOptions::functions than rank 0"
                    : "remote functions, but has others than rank 0: all ranks must run one build, "
                      "and have loaded and registered the same");
  }
  return text("another favors_lock_all than rank 0");
}

} // namespace

Summary Summary::with(const Summary& other) const noexcept {
  Summary both = first_.rank <= other.first_.rank ? *this : other;
  both.is_even_ = is_even() && other.is_even() && extent_ == other.extent_ ? 1 : 0;
  both.card_ = card_.with(other.card_);
  for (const Claim& claim : {first_, odd_, other.first_, other.odd_}) {
    if (claim.rank < both.odd_.rank && claim.demands != both.first_.demands) {
      both.odd_ = claim;
    }
  }
  return both;
}

void Summary::check(const char* call) const {
  if (odd_.rank != Claim{}.rank) {
    throw blame(static_cast<int>(odd_.rank), ErrorCode::invalid_argument, call, " failed on rank ",
                odd_.rank, " (", name_of(Step::arguments), "): it asks for ",
                difference(odd_.demands, first_.demands));
  }
}

} // namespace farside::detail
