#pragma once

// What the kernel tells through /proc and /sys.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace farside {

/// A small file's text; empty if it cannot be read.
std::string read_text(const std::string& path);

/// The pieces between separators, without the empty ones.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The decimal number that `text` starts with, after any spaces.
std::optional<std::uint64_t> leading_number(std::string_view text) noexcept;

enum class Life : std::uint8_t {
  running, ///< or stopped; also when the kernel does not say
  ending,  ///< its descriptors are out of reach, but a thread may still be executing
  ended,   ///< it executes nothing more, though its parent may not have reaped it yet
};
/// `pid` is one of the namespace that /proc shows.
Life life_of(std::int32_t pid) noexcept;

} // namespace farside
