// farside-info: what farside finds on this machine, and whether a job's ranks reach each other.

#include "tools/info/info.hpp"

#include <farside/system.hpp>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string_view>

namespace {

constexpr const char* usage = R"(usage: farside-info [--version]
       mpirun ... farside-info --check

Prints the version, the MPI, the back ends and their providers, the topology and the settings.

  --check    try every pair of ranks, and print the path and the latency of each
  --version  print only the version
)";

int run(int argc, char** argv) {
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
    (void)std::fprintf(stderr, "farside-info: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
