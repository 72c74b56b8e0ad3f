#pragma once

#include <optional>
#include <string>

namespace farside::check {

struct Variable {
  std::string name;
  std::size_t byte = 0; ///< within it
};

/// The executable's global or static variable at `address`. Nothing if it has been stripped.
std::optional<Variable> variable_at(const void* address);

} // namespace farside::check
