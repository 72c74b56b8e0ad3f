#include "core/settings/setting_text.hpp"

#include "core/text.hpp"

#include <charconv>
#include <cstdint>
#include <limits>
#include <span>

namespace farside::setting_text {
namespace {

using std::chrono::milliseconds;

struct Unit {
  std::string_view name;
  std::uint64_t factor;
};

constexpr std::uint64_t kib = 1024;
constexpr std::uint64_t mib = kib * kib;
constexpr std::uint64_t gib = kib * mib;
constexpr std::array<Unit, 11> size_units{{{"", 1},
                                           {"b", 1},
                                           {"k", kib},
                                           {"kb", kib},
                                           {"kib", kib},
                                           {"m", mib},
                                           {"mb", mib},
                                           {"mib", mib},
                                           {"g", gib},
                                           {"gb", gib},
                                           {"gib", gib}}};
constexpr std::array<Unit, 6> time_units{
    {{"", 1000}, {"s", 1000}, {"ms", 1}, {"m", 60'000}, {"min", 60'000}, {"h", 3'600'000}}};

/// Deadlines are counted in nanoseconds, where much more would overflow.
constexpr milliseconds longest_time = std::chrono::hours{24 * 365};

std::optional<std::uint64_t> parse_digits(std::string_view text) noexcept {
  std::uint64_t number = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  return error == std::errc{} && end == last ? std::optional{number} : std::nullopt;
}

/// A decimal number and one of `units`, as in "1.5 s". Rounds up, so that only zero gives 0.
std::optional<std::uint64_t> parse_quantity(std::string_view text, std::span<const Unit> units) {
  const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string name = folded(trimmed(text.substr(end)));
  const auto unit =
      std::find_if(units.begin(), units.end(), [&](const Unit& u) { return u.name == name; });

  std::string digits{text.substr(0, end)};
  std::uint64_t divisor = 1;
  if (const std::size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    for (std::size_t i = point; i < digits.size(); ++i) {
      if (__builtin_mul_overflow(divisor, 10, &divisor)) {
        return std::nullopt;
      }
    }
  }
  const std::optional<std::uint64_t> number = parse_digits(digits);
  std::uint64_t scaled = 0;
  if (!number || unit == units.end() || __builtin_mul_overflow(*number, unit->factor, &scaled)) {
    return std::nullopt;
  }
  return scaled / divisor + (scaled % divisor != 0 ? 1 : 0);
}

std::vector<std::string_view> split_at_commas(std::string_view text) {
  std::vector<std::string_view> items;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    items.push_back(trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return items;
}

char small_letter(char c) noexcept {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; // whatever the locale
}

} // namespace

std::string_view trimmed(std::string_view text) noexcept {
  constexpr std::string_view spaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::string folded(std::string_view text) {
  std::string word{text};
  for (char& c : word) {
    c = c == '-' ? '_' : small_letter(c);
  }
  return word;
}

std::optional<std::vector<int>> parse_numbers(std::string_view text) {
  std::vector<int> numbers;
  for (const std::string_view item : split_at_commas(text)) {
    const std::optional<std::uint64_t> number = parse_digits(item);
    if (!number || *number > std::numeric_limits<int>::max()) {
      return std::nullopt;
    }
    numbers.push_back(static_cast<int>(*number));
  }
  return numbers;
}

std::optional<bool> Kind<bool>::parse(std::string_view text) {
  const std::string word = folded(text);
  if (word == "1" || word == "yes" || word == "on" || word == "true") {
    return true;
  }
  if (word == "0" || word == "no" || word == "off" || word == "false") {
    return false;
  }
  return std::nullopt;
}

std::optional<std::size_t> Kind<std::size_t>::parse(std::string_view text) {
  return parse_quantity(text, size_units);
}

std::string Kind<std::size_t>::show(std::size_t bytes) {
  for (const Unit& unit : {Unit{"GiB", gib}, Unit{"MiB", mib}, Unit{"KiB", kib}}) {
    if (bytes != 0 && bytes % unit.factor == 0) {
      return text(bytes / unit.factor, unit.name);
    }
  }
  return text(bytes);
}

std::optional<milliseconds> Kind<milliseconds>::parse(std::string_view text) {
  if (const std::optional<bool> on = Kind<bool>::parse(text); on && !*on) {
    return milliseconds{0};
  }
  const std::optional<std::uint64_t> time = parse_quantity(text, time_units);
  if (!time || *time > static_cast<std::uint64_t>(longest_time.count())) {
    return std::nullopt;
  }
  return milliseconds{*time};
}

std::string Kind<milliseconds>::show(milliseconds time) {
  if (time.count() == 0) {
    return "off";
  }
  return time.count() % 1000 == 0 ? text(time.count() / 1000, "s") : text(time.count(), "ms");
}

std::optional<std::size_t> Count::parse(std::string_view text) {
  const std::optional<std::vector<int>> numbers = parse_numbers(text);
  if (!numbers || numbers->size() != 1 || numbers->front() == 0) {
    return std::nullopt;
  }
  return static_cast<std::size_t>(numbers->front());
}

std::optional<std::string> NameList::parse(std::string_view text) {
  std::string list;
  for (const std::string_view name : split_at_commas(text)) {
    if (name.empty() && !text.empty()) {
      return std::nullopt;
    }
    list.append(list.empty() ? "" : ",").append(name);
  }
  std::transform(list.begin(), list.end(), list.begin(), small_letter);
  return list;
}

std::optional<std::string> NodeMap::parse(std::string_view text) {
  std::string list;
  if (text.empty()) {
    return list;
  }
  const std::optional<std::vector<int>> numbers = parse_numbers(text);
  if (!numbers || *numbers == std::vector{0}) {
    return std::nullopt;
  }
  for (const int number : *numbers) {
    list.append(list.empty() ? "" : ",").append(std::to_string(number));
  }
  return list;
}

} // namespace farside::setting_text
