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

  /// The label of some letter with that group and tag, from any sender.
  [[nodiscard]] std::optional<Label> find(std::uint64_t group, std::uint64_t tag) const {
    const auto first = letters_.lower_bound({group, tag, 0});
    return first != letters_.end() && first->first.group == group && first->first.tag == tag
               ? std::optional{first->first}
               : std::nullopt;
  }

  void discard(std::uint64_t group) {
    letters_.erase(letters_.lower_bound({group, 0, 0}),
                   letters_.upper_bound({group, UINT64_MAX, UINT64_MAX}));
  }

private:
  std::multimap<Label, Bytes> letters_;
};

} // namespace farside::transport
