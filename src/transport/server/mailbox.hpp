#pragma once

#include "core/bytes.hpp"

#include <compare>
#include <cstdint>
#include <map>
#include <optional>

namespace farside::transport {

/// Letters that have arrived and wait to be asked for: the stuff of collectives and of active
/// synchronisation. Those with one label come out in the order sent, so they need no numbers.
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

  void deliver(const Label& label, Bytes letter) {
    persist([&] { return letters_.emplace(label, Bytes{}); })->second = std::move(letter);
  }

  std::optional<Bytes> take(const Label& label) {
    const auto oldest = letters_.lower_bound(label);
    if (oldest == letters_.end() || oldest->first != label) {
      return std::nullopt;
    }
    return std::move(letters_.extract(oldest).mapped());
  }

  std::optional<Bytes> take_any(std::uint64_t group, std::uint64_t tag) {
    const auto first = letters_.lower_bound({group, tag, 0});
    return first == letters_.end() ? std::nullopt : take({group, tag, first->first.sender});
  }

  [[nodiscard]] std::optional<Label> find_for_anybody() const {
    return letters_.empty() || letters_.begin()->first.group != anybody
               ? std::nullopt
               : std::optional{letters_.begin()->first};
  }

  void discard(std::uint64_t group) {
    letters_.erase(letters_.lower_bound({group, 0, 0}),
                   letters_.upper_bound({group, UINT64_MAX, UINT64_MAX}));
    letters_.erase(letters_.lower_bound({anybody, group, 0}),
                   letters_.upper_bound({anybody, group, UINT64_MAX}));
  }

private:
  std::multimap<Label, Bytes> letters_;
};

} // namespace farside::transport
