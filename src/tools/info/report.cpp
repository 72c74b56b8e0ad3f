#include "tools/info/info.hpp"

#include "core/settings/environment.hpp"
#include "core/text.hpp"
#include "mpi/host_library.hpp"

#include <farside/settings.hpp>
#include <farside/system.hpp>

#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <sstream>

namespace farside::info {
namespace {

void print_paragraph(const std::string& paragraph) {
  constexpr std::size_t width = 100;
  const std::string indent(5, ' ');
  std::istringstream words{paragraph};
  std::string line = indent;
  for (std::string word; words >> word; line += ' ' + word) {
    if (line.size() + 1 + word.size() > width) {
      print_line(line);
      line = indent;
    }
  }
  print_line(line);
}

/// The start of what the loaded library says, as in "Open MPI v4.1.4".
std::string running_mpi() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> answer{};
  int length = 0;
  MPI_Get_library_version(answer.data(), &length);
  std::string name = answer.data();
  name.resize(std::min(name.size(), name.find_first_of(",\n")));
  std::replace(name.begin(), name.end(), '\t', ' ');
  return name;
}

void print_backends(const Settings& settings) {
  print_line("\nBack ends");
  print_line(text("  shm: ", settings.shm ? "usable" : "turned off by FARSIDE_SHM"));
  for (const BackendInfo& backend : probe_backends(settings)) {
    print_line(text("  ", backend.name, backend.version.empty() ? "" : " ", backend.version, ": ",
                    backend.problem.empty() ? "usable" : "unusable: ", backend.problem));
    std::vector<std::vector<std::string>> rows;
    for (const auto& [name, device, problem] : backend.providers) {
      rows.push_back({"", name, device, problem.empty() ? "usable" : "unusable: " + problem});
    }
    print_table(rows);
  }
}

void print_topology() {
  const LocalityInfo here = locality();
  std::string nics;
  for (const std::string& nic : here.nics) {
    nics += nics.empty() ? nic : ", " + nic;
  }
  print_line("\nTopology");
  print_table({{"cores", text(here.cores)},
               {"NUMA nodes", text(here.numa_nodes)},
               {"this process's node", here.numa_node < 0 ? "several" : text(here.numa_node)},
               {"NICs, nearest first", nics.empty() ? "none" : nics}});
}

void print_settings(const Settings& settings) {
  const auto shown = [](const std::string& value) { return value.empty() ? "empty" : value; };
  print_line("\nSettings");
  for (const SettingInfo& row : describe(settings)) {
    const bool changed = row.value != row.default_value;
    print_line(text("  ", row.variable, "=", row.value,
                    changed ? text("  (default: ", shown(row.default_value), ")") : ""));
    print_paragraph(text(row.help, " Takes ", row.choices, ".",
                         row.must_agree ? " Must be the same on every rank." : ""));
  }
}

} // namespace

void print_line(const std::string& line) {
  std::puts(line.c_str());
  (void)std::fflush(stdout);
}

void print_versions() {
  print_line(text("farside ", version()));
  print_line(text("MPI: built for ", mpi::built_for(), ", running with ", running_mpi()));
}

void print_surroundings(const Settings& settings, const std::vector<std::string>& variables) {
  print_backends(settings);
  print_topology();
  std::vector<std::vector<std::string>> rows;
  for (const SettingInfo& row : describe(settings)) {
    if (row.value != row.default_value) {
      rows.push_back({text(row.variable, "=", row.value)});
    }
  }
  for (const std::string& variable : variables) {
    rows.push_back({variable});
  }
  print_line(text("\nSettings other than the defaults", rows.empty() ? ": none" : ""));
  print_table(rows);
}

std::vector<std::string> network_variables() {
  std::vector<std::string> found;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const std::string_view line = *entry; line.starts_with("FI_") || line.starts_with("UCX_")) {
      found.emplace_back(line);
    }
  }
  std::sort(found.begin(), found.end());
  return found;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line.append("  ").append(row[column]).append(widths[column] - row[column].size(), ' ');
    }
    print_line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

bool print_report() {
  // Somebody with a bad value needs the report most, so it follows anyway, with the defaults.
  Settings settings;
  std::string problem;
  try {
    settings = with_environment();
  } catch (const Error& error) {
    problem = error.what();
  }
  print_versions();
  print_backends(settings);
  print_topology();
  print_settings(settings);
  for (const std::string& warning : detail::unknown_variable_warnings()) {
    warn(warning);
  }
  if (!problem.empty()) {
    (void)std::fprintf(stderr, "farside-info: %s\nThe report shows the defaults.\n",
                       problem.c_str());
  }
  return problem.empty();
}

} // namespace farside::info
