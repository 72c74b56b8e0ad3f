#pragma once

#include "window/access/transfer.hpp"

#include <algorithm>
#include <vector>

namespace farside::detail {

/// Which bytes of one target a port's card operations may yet touch, where nothing else holds
/// later operations back: small puts are locally complete at once, and atomics keep their order.
/// No fabric promises an order, so an operation on the same bytes waits. Others need not.
class Footprints {
public:
  /// Updates of one kin give the same result in any order.
  using Kin = unsigned;
  static constexpr Kin no_kin = 0;

  /// `ordered` is as in WindowOptions.
  explicit Footprints(bool ordered) noexcept : ordered_{ordered} {}

  [[nodiscard]] bool empty() const noexcept { return prints_.empty(); }

  /// `native` is the number of its last piece.
  void add(const Transfer& transfer, std::uint64_t native) {
    persist([&] {
      prints_.push_back({transfer.low(), transfer.high(), native, kin_of(transfer)});
    });
  }
  /// The same for a put of consecutive bytes, if `has_room`.
  void add(std::int64_t low, std::int64_t high, std::uint64_t native) noexcept {
    if (!has_room()) {
      __builtin_unreachable(); // spares the caller the code that would make some
    }
    prints_.push_back({low, high, native, no_kin});
  }
  [[nodiscard]] bool has_room() const noexcept { return prints_.size() != prints_.capacity(); }
  void clear() noexcept { prints_.clear(); }

  /// Forgets what has finished. Doing that by halves keeps it cheap.
  void prune(std::uint64_t retired) noexcept {
    if (prints_.empty() || prints_.back().native <= retired) {
      prints_.clear();
    } else if (prints_[prints_.size() / 2].native <= retired) {
      prints_.erase(prints_.begin(), prints_.begin() + std::ssize(prints_) / 2);
    }
  }

  /// The number of the last native operation that `next` must wait for, or 0.
  [[nodiscard]] std::uint64_t obstacle(const Transfer& next) const noexcept {
    return obstacle(next.low(), next.high(), kin_of(next));
  }
  [[nodiscard]] std::uint64_t obstacle(std::int64_t low, std::int64_t high,
                                       Kin kin = no_kin) const noexcept {
    const auto found = std::find_if(prints_.rbegin(), prints_.rend(), [&](const Print& print) {
      return print.low < high && low < print.high && (kin == no_kin || print.kin != kin);
    });
    return found == prints_.rend() ? 0 : found->native;
  }

private:
  struct Print {
    std::int64_t low;
    std::int64_t high;
    std::uint64_t native;
    Kin kin;
  };

  [[nodiscard]] Kin kin_of(const Transfer& transfer) const noexcept {
    if (!ordered_ && transfer.is_atomic()) {
      return 1;
    }
    const bool commutes = transfer.action == Action::accumulate && is_integer(transfer.type) &&
                          transfer.op != Op::replace;
    return commutes ? (static_cast<Kin>(transfer.type) + 1) << 8 | static_cast<Kin>(transfer.op)
                    : no_kin;
  }

  std::vector<Print> prints_;
  bool ordered_;
};

} // namespace farside::detail
