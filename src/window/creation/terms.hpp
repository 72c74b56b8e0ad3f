#pragma once

#include "window/creation/card_use.hpp"

namespace farside::detail {

// None of these has padding to send.

struct Extent {
  std::uint64_t bytes;
  std::uint64_t unit;
  friend bool operator==(const Extent&, const Extent&) = default;
};

/// What all ranks of a window must ask for alike.
struct Demands {
  std::uint64_t signals;
  std::uint64_t functions; ///< their digest, or 0 if the window takes none
  std::uint32_t flavor;
  std::uint32_t favors_lock_all;
  friend bool operator==(const Demands&, const Demands&) = default;
};

/// What a rank tells the whole team once its segment is ready.
struct Terms {
  Extent extent;
  Demands demands;
  CardOffer card;
};

/// The terms of any number of ranks, in a fixed size.
class Summary {
public:
  Summary() = default;
  Summary(const Terms& terms, int rank) noexcept
      : extent_{terms.extent}, first_{rank, terms.demands}, card_{terms.card} {}

  /// Of the ranks of both, which may overlap.
  [[nodiscard]] Summary with(const Summary& other) const noexcept;
  /// Throws for the lowest rank whose demands are not those of rank 0.
  void check(const char* call) const;
  /// Whether all have the same extent.
  [[nodiscard]] bool is_even() const noexcept { return is_even_ != 0; }
  [[nodiscard]] const CardOffer& card() const noexcept { return card_; }

private:
  struct Claim {
    std::int64_t rank = INT64_MAX; ///< which stands for none
    Demands demands{};
  };

  Extent extent_{};
  std::uint64_t is_even_ = 1;
  Claim first_;
  Claim odd_; ///< the lowest that differs from the first
  CardOffer card_;
};

} // namespace farside::detail
