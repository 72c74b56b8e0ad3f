#pragma once

#include "check/order.hpp"
#include "check/tripwires.hpp"
#include "window/access/transfer.hpp"

#include <memory>
#include <optional>
#include <vector>

namespace farside::check {

/// What the program has done to an operation's buffers while they were not its own.
struct Misuse {
  bool changed_source = false;
  bool touched_result = false;
};

/// An operation that has been checked and not issued, with all that it needs to be issued later.
class Held {
public:
  /// If it `is_lent`, the source has to stay as it is.
  Held(const detail::Transfer& given, bool is_lent);
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() = default;

  [[nodiscard]] bool is_lent() const noexcept { return lent_.has_value(); }
  [[nodiscard]] bool writes() const noexcept { return transfer.has_source(); }
  [[nodiscard]] std::size_t copied_bytes() const noexcept { return copy_.size(); }
  [[nodiscard]] bool has_watchpoint() const noexcept { return static_cast<bool>(watchpoint_); }
  /// From its lowest byte to its highest.
  [[nodiscard]] std::span<std::byte> result_bounds() const noexcept;

  /// For an operation that its target may refuse, which then leaves the result as it was.
  void save_result();
  /// Fills the result with a pattern that no program would take for data. The tripwires cover its
  /// first block.
  void spoil_result(bool with_watchpoint, bool with_guard);
  /// Gives the source back to the program, and goes on with a copy.
  Misuse copy_source();
  /// Just before it is issued.
  Misuse take_buffers() noexcept;

  /// Adds a copy of `block` for each of its first blocks at the target.
  void list_blocks(Access block, std::size_t most, std::vector<Access>& list) const;

  detail::Transfer transfer;
  Access access; ///< less its range
  std::shared_ptr<const VectorClock> clock;
  std::uint64_t meetings = 0; ///< `Checker::meetings` when it was issued

private:
  struct Lent {
    const std::byte* base;
    const Layout* layout;
    std::uint64_t digest;
  };
  void pack_source();
  [[nodiscard]] bool has_changed_source() noexcept;

  std::array<Layout, 3> layouts_;
  Bytes copy_;
  Bytes saved_result_;
  std::array<std::byte, 8> expected_{};
  std::optional<Lent> lent_;
  bool is_spoilt_ = false;
  Watchpoint watchpoint_;
  std::optional<PageGuard> guard_;
};

} // namespace farside::check
