#pragma once

#include "core/bytes.hpp"
#include "core/spin.hpp"

#include <compare>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

namespace farside::transport {

/// Letters that have arrived and wait to be asked for: the stuff of collectives and of active
/// synchronisation. Those with one label come out in the order sent, so they need no numbers.
/// Thread-safe.
class Mailbox {
public:
  struct Label {
    std::uint64_t group; ///< a team or a window
    std::uint64_t tag;
    std::uint64_t sender;
    friend auto operator<=>(const Label&, const Label&) = default; // NOLINT(modernize-use-nullptr)
  };

  /// The group of letters that any wait may take. Their tag is the group that they are about.
  static constexpr std::uint64_t anybody = 0;
  /// The tag of letters that replace the last one from their sender, if that is still unread.
  static constexpr std::uint64_t bulletin = UINT64_MAX;

  void deliver(const Label& label, Bytes letter) {
    const std::scoped_lock guard{lock_};
    if (label.tag == bulletin) [[unlikely]] {
      letters_.erase(label);
    }
    persist([&] { return letters_.emplace(label, Bytes{}); })->second = std::move(letter);
  }

  [[nodiscard]] bool has(const Label& label) {
    const std::scoped_lock guard{lock_};
    return letters_.contains(label);
  }
  std::optional<Bytes> take(const Label& label) { return take_between(label, label); }
  std::optional<Bytes> take_any(std::uint64_t group, std::uint64_t tag) {
    return take_between({group, tag, 0}, {group, tag, UINT64_MAX});
  }

  [[nodiscard]] std::optional<Label> find_for_anybody() {
    const std::scoped_lock guard{lock_};
    return letters_.empty() || letters_.begin()->first.group != anybody
               ? std::nullopt
               : std::optional{letters_.begin()->first};
  }

  void discard(std::uint64_t group) noexcept {
    erase_between({group, 0, 0}, {group, UINT64_MAX, UINT64_MAX});
    erase_between({anybody, group, 0}, {anybody, group, UINT64_MAX});
  }
  void clear() noexcept { erase_between({0, 0, 0}, {UINT64_MAX, UINT64_MAX, UINT64_MAX}); }

private:
  std::optional<Bytes> take_between(const Label& first, const Label& last) {
    const std::scoped_lock guard{lock_};
    const auto oldest = letters_.lower_bound(first);
    if (oldest == letters_.end() || oldest->first > last) {
      return std::nullopt;
    }
    return std::move(letters_.extract(oldest).mapped());
  }
  void erase_between(const Label& first, const Label& last) noexcept {
    const std::scoped_lock guard{lock_};
    letters_.erase(letters_.lower_bound(first), letters_.upper_bound(last));
  }

  SpinLock lock_;
  std::multimap<Label, Bytes> letters_;
};

} // namespace farside::transport
