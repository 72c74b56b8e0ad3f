#include "mpi/inheritance.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include <unistd.h>

namespace farside::mpi {

std::vector<std::string> inherited_variables() {
  constexpr std::array beginnings{"FARSIDE_", "OMPI_MCA_osc=", "OMPI_MCA_osc_", "OMPI_MCA_btl_ofi_",
                                  "OMPI_MCA_mca_base_component_path="};
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (std::any_of(beginnings.begin(), beginnings.end(),
                    [&](const char* beginning) { return variable.starts_with(beginning); })) {
      variables.emplace_back(variable);
    }
  }
  return variables;
}

} // namespace farside::mpi
