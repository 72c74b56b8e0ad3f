#include <farside/settings.hpp>

#include "core/settings/environment.hpp"
#include "core/settings/setting_text.hpp"
#include "core/text.hpp"

#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <numeric>

namespace farside {
namespace {

using namespace setting_text;

constexpr std::string_view prefix = "FARSIDE_";

/// The settings that take less than their type can hold.
template <class T, T Settings::*field> struct KindOf : Kind<T> {};
template <> struct KindOf<std::size_t, &Settings::contexts> : Count {};
template <> struct KindOf<std::size_t, &Settings::small_team> : Count {};
template <> struct KindOf<std::string, &Settings::ofi_provider> : NameList {};
template <> struct KindOf<std::string, &Settings::pretend_nodes> : NodeMap {};
template <> struct KindOf<std::string, &Settings::profile> : FileName {};

struct Row {
  std::string_view name;
  bool must_agree;
  std::string_view help;
  std::string (*choices)();
  std::string (*show)(const Settings&);
  bool (*parse)(Settings&, std::string_view);

  [[nodiscard]] std::string variable() const {
    std::string variable{prefix};
    for (const char c : name) {
      variable += c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
    }
    return variable;
  }

  /// `source` is what the user knows the setting as.
  void set(Settings& settings, std::string_view source, std::string_view value) const {
    if (!parse(settings, trimmed(value))) {
      fail(ErrorCode::invalid_setting, source, " is \"", value, "\", but must be ", choices());
    }
  }
};

template <class T, T Settings::*field>
constexpr Row make_row(std::string_view name, bool must_agree, std::string_view help) {
  using Text = KindOf<T, field>;
  return {name,
          must_agree,
          help,
          Text::choices,
          [](const Settings& settings) { return Text::show(settings.*field); },
          [](Settings& settings, std::string_view text) {
            const std::optional<T> value = Text::parse(text);
            settings.*field = value.value_or(settings.*field);
            return value.has_value();
          }};
}

#define FARSIDE_ROW(type, name, initial, agreed, help) \
  make_row<type, &Settings::name>(#name, agreed, help),
constexpr std::array rows{FARSIDE_DETAIL_SETTINGS(FARSIDE_ROW)};
#undef FARSIDE_ROW

/// "FARSIDE_PEER_TIMEOUT" and "Peer-Timeout" both give "peer_timeout".
std::string bare_name(std::string_view name) {
  const std::string word = folded(trimmed(name));
  return word.starts_with(folded(prefix)) ? word.substr(prefix.size()) : word;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> costs(b.size() + 1);
  std::iota(costs.begin(), costs.end(), std::size_t{0});
  for (const char letter : a) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = costs[j];
      costs[j] = std::min({replaced, costs[j] + 1, costs[j - 1] + 1});
    }
  }
  return costs.back();
}

/// A name that holds `name` comes first, so that "timeout" finds "peer_timeout".
const Row& nearest_row(const std::string& name) {
  const auto distance = [&name](const Row& row) {
    return std::pair{row.name.find(name) == std::string_view::npos, edit_distance(name, row.name)};
  };
  return *std::min_element(rows.begin(), rows.end(),
                           [&](const Row& a, const Row& b) { return distance(a) < distance(b); });
}

} // namespace

std::vector<SettingInfo> describe(const Settings& settings) {
  const Settings defaults;
  std::vector<SettingInfo> table;
  table.reserve(rows.size());
  for (const Row& row : rows) {
    table.push_back({.name = std::string{row.name},
                     .variable = row.variable(),
                     .choices = row.choices(),
                     .default_value = row.show(defaults),
                     .value = row.show(settings),
                     .help = std::string{row.help},
                     .must_agree = row.must_agree});
  }
  return table;
}

void set(Settings& settings, std::string_view name, std::string_view value) {
  const std::string bare = bare_name(name);
  const Row& row = nearest_row(bare);
  if (row.name != bare) {
    fail(ErrorCode::invalid_setting, "\"", name, "\" is not a setting; the nearest is ", row.name);
  }
  row.set(settings, trimmed(name), value);
}

Settings with_environment(Settings settings) {
  for (const Row& row : rows) {
    const std::string variable = row.variable();
    const char* const value = std::getenv(variable.c_str());
    if (value != nullptr && !trimmed(value).empty()) {
      row.set(settings, variable, value);
    } else {
      // Through text and back, which checks the program's own value and settles its spelling.
      row.set(settings, text("the setting ", row.name), row.show(settings));
    }
  }
  return settings;
}

std::vector<std::string> detail::unknown_variable_warnings() {
  std::vector<std::string> warnings;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const std::string_view variable = assignment.substr(0, assignment.find('='));
    if (!variable.starts_with(prefix)) {
      continue;
    }
    if (const std::string nearest = nearest_row(bare_name(variable)).variable();
        nearest != variable) {
      warnings.push_back(
          text(variable, " is not a setting and is ignored; the nearest is ", nearest));
    }
  }
  return warnings;
}

int pretend_node(const Settings& settings, int world_rank, int world_size) {
  Settings checked;
  set(checked, "pretend_nodes", settings.pretend_nodes);
  const std::vector<int> numbers = parse_numbers(checked.pretend_nodes).value_or(std::vector{1});
  if (numbers.size() == 1) {
    const std::int64_t nodes = std::min(numbers.front(), world_size);
    return static_cast<int>(world_rank * nodes / world_size);
  }
  return numbers[static_cast<std::size_t>(world_rank) % numbers.size()];
}

} // namespace farside
