#include "profile/wording.hpp"

#include "core/text.hpp"

#include <charconv>
#include <span>

namespace farside::profile {
namespace {

std::string scaled(double number, double step, std::span<const char* const> units) {
  std::size_t unit = 0;
  for (; number >= 999.5 && unit + 1 < units.size(); ++unit) {
    number /= step;
  }
  return text(rounded(number), " ", units[unit]);
}

/// The bytes of the character with which `rest` starts; 0 if it is invalid or a control.
std::size_t length_of_character(std::string_view rest) noexcept {
  const auto byte = [rest](std::size_t index) { return static_cast<unsigned char>(rest[index]); };
  const auto length = static_cast<std::size_t>(std::countl_one(byte(0)));
  if (length == 0) {
    return byte(0) >= ' ' && byte(0) != 0x7f ? 1 : 0;
  }
  if (length == 1 || length > std::min<std::size_t>(4, rest.size())) {
    return 0;
  }
  std::uint32_t code = byte(0) & (0x7fU >> length);
  for (std::size_t index = 1; index < length; ++index) {
    if (std::countl_one(byte(index)) != 1) {
      return 0;
    }
    code = code << 6 | (byte(index) & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 3> least{0xa0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least[length - 2] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

} // namespace

double ratio(Count part, Count whole) noexcept {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::string grouped(Count count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3;) {
    digits.insert(end -= 3, 1, ',');
  }
  return digits;
}

std::string counted(Count count, std::string_view thing) {
  const bool hisses = thing.ends_with("sh") || thing.ends_with("ch");
  return text(grouped(count), " ", thing, count == 1 ? "" : hisses ? "es" : "s");
}

std::string rounded(double number) {
  std::array<char, 32> digits{}; // the program's locale must not choose the point
  std::to_chars(digits.data(), &digits.back(), number, std::chars_format::fixed,
                number < 9.95 ? 1 : 0);
  const std::string_view all = digits.data();
  return std::string{all.ends_with(".0") ? all.substr(0, all.size() - 2) : all};
}

std::string percent(double share) { return rounded(100 * share) + "%"; }

std::string as_time(double nanoseconds) {
  return scaled(nanoseconds, 1000, std::array{"ns", "us", "ms", "s"});
}

std::string as_size(double bytes) {
  return scaled(bytes, 1024, std::array{"B", "KiB", "MiB", "GiB", "TiB", "PiB"});
}

std::string size_class_name(std::size_t size_class) {
  return size_class + 1 < detail::size_classes ? text("up to ", as_size(Count{8} << 3 * size_class))
                                               : text("over ", as_size(Count{1} << 3 * size_class));
}

std::string label(CallKind kind) {
  if (kind == CallKind::window) {
    return "make or free";
  }
  std::string words{name_of(kind)};
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string row_name(const Profile& profile, Count row) {
  const Count first = row * profile.ranks_per_row();
  const Count last = std::min(first + profile.ranks_per_row(), profile.ranks) - 1;
  return first == last ? text("rank ", first) : text("ranks ", first, " to ", last);
}

std::string printable(std::string_view title) {
  constexpr std::size_t longest = 200;
  constexpr std::string_view digits = "0123456789abcdef";
  std::string line;
  while (!title.empty()) {
    const std::size_t length = length_of_character(title);
    const auto byte = static_cast<unsigned char>(title.front());
    const std::string next =
        length != 0 ? std::string{title.substr(0, length)}
                    : text("\\x", digits.substr(byte / 16U, 1), digits.substr(byte % 16U, 1));
    if (line.size() + next.size() > longest) {
      break;
    }
    line += next;
    title.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return line;
}

} // namespace farside::profile
