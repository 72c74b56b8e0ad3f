// farside-info: what farside finds on this machine, and how a job's ranks reach each other.

#include "core/text.hpp"
#include "tools/info/info.hpp"

#include <farside/system.hpp>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <optional>
#include <string_view>

namespace {

constexpr const char* usage = R"(usage: farside-info [--version]
       mpirun ... farside-info --check
       mpirun -n 2 --map-by node farside-info --tune [SECONDS]

Prints the version, the MPI, the back ends and their providers, the topology and the settings.

  --check    try every pair of ranks, and print the path and the latency of each, and
             who serves each kind of operation between nodes
  --tune     check and time every path between two nodes, and suggest settings. The timing
             takes SECONDS in all, from 0.1 to 3600 (default: 15)
  --version  print only the version
)";

/// Empty if `word` is no time that --tune takes.
std::optional<std::chrono::duration<double>> seconds_in(const char* word) {
  char* end = nullptr;
  const double seconds = std::strtod(word, &end);
  const bool fits = *end == '\0' && seconds >= 0.1 && seconds <= 3600;
  return fits ? std::optional{std::chrono::duration<double>{seconds}} : std::nullopt;
}

int run(int argc, char** argv) {
  if ((argc == 2 || argc == 3) && std::string_view{argv[1]} == "--tune") {
    if (const auto time = seconds_in(argc == 3 ? argv[2] : "15")) {
      return farside::info::tune(argc, argv, *time) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
  }
  const std::string_view option = argc == 2 ? argv[1] : "";
  if (argc == 1) {
    return farside::info::print_report() ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  if (option == "--check") {
    return farside::info::check_pairs(argc, argv) ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  if (option == "--version") {
    std::printf("farside %s\n", std::string{farside::version()}.c_str());
    return EXIT_SUCCESS;
  }
  const bool asked = option == "--help" || option == "-h";
  (void)std::fputs(usage, asked ? stdout : stderr);
  return asked ? EXIT_SUCCESS : 2;
}

} // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    farside::print_line({"farside-info: ", error.what()});
    return EXIT_FAILURE;
  }
}
