#pragma once

// The kinds of value that a setting takes. Each parses what a user may write, shows a value in one
// spelling, which ranks compare, and names its choices. `parse` gets text without outer spaces.

#include <farside/settings.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace farside::setting_text {

std::string_view trimmed(std::string_view text) noexcept;
/// In small letters, with `_` for `-`.
std::string folded(std::string_view text);
/// Numbers from 0 that commas separate.
std::optional<std::vector<int>> parse_numbers(std::string_view text);

/// The kind that a type has unless its setting says otherwise.
template <class T> struct Kind;

template <> struct Kind<bool> {
  static std::optional<bool> parse(std::string_view text);
  static std::string show(bool value) { return value ? "on" : "off"; }
  static std::string choices() { return "on or off (also 1/0, yes/no, true/false)"; }
};

template <> struct Kind<std::size_t> {
  static std::optional<std::size_t> parse(std::string_view text);
  static std::string show(std::size_t bytes);
  static std::string choices() { return "a size such as 4096, 64k or 1MiB"; }
};

template <> struct Kind<std::chrono::milliseconds> {
  static std::optional<std::chrono::milliseconds> parse(std::string_view text);
  static std::string show(std::chrono::milliseconds time);
  static std::string choices() { return "a time such as 10s, 500ms or 2min, up to a year, or off"; }
};

/// Keeps its letter case, as a device's name must.
template <> struct Kind<std::string> {
  static std::optional<std::string> parse(std::string_view text) { return std::string{text}; }
  static std::string show(const std::string& name) { return name; }
  static std::string choices() { return "a name"; }
};

struct Count {
  static std::optional<std::size_t> parse(std::string_view text);
  static std::string show(std::size_t count) { return std::to_string(count); }
  static std::string choices() { return "a number from 1"; }
};

struct FileName : Kind<std::string> {
  static std::string choices() { return "the path of a file"; }
};

struct NameList : Kind<std::string> {
  static std::optional<std::string> parse(std::string_view text);
  static std::string choices() { return "names separated by commas"; }
};

struct NodeMap : Kind<std::string> {
  static std::optional<std::string> parse(std::string_view text);
  static std::string choices() { return "a number from 1, or a list such as 0,0,0,1"; }
};

// In the order of the enumerators, of which the first is always `automatic`.
constexpr std::array<std::string_view, 3> words_of(Transport /*type*/) {
  return {"auto", "ofi", "ucx"};
}
constexpr std::array<std::string_view, 3> words_of(TransferMode /*type*/) {
  return {"auto", "batched", "native"};
}
constexpr std::array<std::string_view, 3> words_of(OfiMode /*type*/) {
  return {"auto", "one_sided", "two_sided"};
}
constexpr std::array<std::string_view, 2> words_of(OfiAddressing /*type*/) {
  return {"auto", "virtual_address"};
}
constexpr std::array<std::string_view, 5> words_of(Offload /*type*/) {
  return {"auto", "none", "transfers", "atomics", "coherent_atomics"};
}
constexpr std::array<std::string_view, 3> words_of(Switch /*type*/) {
  return {"auto", "on", "off"};
}

template <class Enum> struct Kind {
  static constexpr auto words = words_of(Enum{});

  static std::optional<Enum> parse(std::string_view text) {
    if constexpr (std::is_same_v<Enum, Switch>) {
      if (const std::optional<bool> on = Kind<bool>::parse(text)) {
        return *on ? Switch::on : Switch::off;
      }
    }
    const std::string word = folded(text);
    const auto found = std::find(words.begin(), words.end(), word == "automatic" ? "auto" : word);
    return found != words.end() ? std::optional{static_cast<Enum>(found - words.begin())}
                                : std::nullopt;
  }
  static std::string show(Enum value) {
    const auto index = static_cast<std::size_t>(value);
    return index < words.size() ? std::string{words[index]}
                                : std::to_string(static_cast<int>(value));
  }
  static std::string choices() {
    std::string list{words.front()};
    for (std::size_t i = 1; i < words.size(); ++i) {
      list.append(i + 1 < words.size() ? ", " : " or ").append(words[i]);
    }
    return list;
  }
};

} // namespace farside::setting_text
