#include "shmem/job/environment.hpp"

#include "core/text.hpp"

#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>

namespace farside::shmem {
namespace {

/// A global pointer reaches 4 TiB, and the global variables come after the heap.
constexpr int log_of_largest_heap = 41;

struct Variable {
  std::string name;
  std::string_view value;
};

std::optional<Variable> find_variable(const char* stem) {
  for (const char* prefix : {"SHMEM_", "SMA_"}) {
    if (const char* const value = std::getenv(text(prefix, stem).c_str())) {
      return Variable{text(prefix, stem), value};
    }
  }
  return std::nullopt;
}

std::size_t parse_size(const Variable& variable) {
  const auto& [name, value] = variable;
  double number = 0;
  const auto [rest, error] = std::from_chars(value.begin(), value.end(), number);
  // Whatever follows the suffix is ignored, as the standard says.
  const std::size_t scale =
      rest == value.end()
          ? 0
          : std::string_view{"kmgt"}.find(static_cast<char>(std::tolower(*rest))) + 1;
  if (error != std::errc{} || !(number >= 0) || (rest != value.end() && scale == 0)) {
    fail(ErrorCode::invalid_setting, name, " is '", value,
         "', and must be a size such as 65536, 64k, 1.5M or 2G");
  }
  const double bytes = std::ceil(std::ldexp(number, 10 * static_cast<int>(scale)));
  if (bytes > std::ldexp(1, log_of_largest_heap)) {
    fail(ErrorCode::invalid_setting, name, " is '", value, "', and the limit is 2T");
  }
  return static_cast<std::size_t>(bytes);
}

} // namespace

Environment Environment::read() {
  Environment environment{find_variable("VERSION").has_value(), find_variable("INFO").has_value(),
                          find_variable("DEBUG").has_value()};
  if (const std::optional<Variable> size = find_variable("SYMMETRIC_SIZE")) {
    environment.heap_bytes = parse_size(*size);
  }
  return environment;
}

std::string Environment::describe() const {
  const auto state = [](bool is_set) { return is_set ? "set" : "not set"; };
  return text("  SHMEM_VERSION: ", state(prints_version), ". Prints the version at the start.\n",
              "  SHMEM_INFO: ", state(prints_info), ". Prints this text at the start.\n",
              "  SHMEM_DEBUG: ", state(debugs), ". Has each PE print where it runs.\n",
              "  SHMEM_SYMMETRIC_SIZE: ", heap_bytes,
              ". The bytes of each PE's heap, with k, M, G or T.\n",
              "  farside-info lists the FARSIDE_ variables, which apply too.\n");
}

} // namespace farside::shmem
