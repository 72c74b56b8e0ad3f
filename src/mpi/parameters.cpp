#include "mpi/parameters.hpp"

#include "mpi/failure.hpp"

#include <algorithm>
#include <array>

namespace farside::mpi {
namespace {

/// Open MPI's own spellings.
bool is_true(const std::string& value) {
  constexpr std::array falsehoods{"", "0", "f", "false", "n", "no", "disabled"};
  return std::find(falsehoods.begin(), falsehoods.end(), value) == falsehoods.end();
}

OfiMode mode_of(const std::string& value) {
  if (value != "0" && value != "1" && value != "2") {
    refuse(MPI_ERR_OTHER, "btl_ofi_mode is \"", value,
           "\", but must be 0 (one-sided), 1 (two-sided) or 2 (both)");
  }
  return value == "0" ? OfiMode::one_sided : value == "1" ? OfiMode::two_sided : OfiMode::automatic;
}

} // namespace

Configuration translate_parameters(const ParameterSource& value_of) {
  using enum ParameterType;
  const auto btl_ofi = [&](const char* name, ParameterType type) {
    return value_of({"opal", "btl", "ofi", name, type});
  };
  Configuration configuration;
  Settings& settings = configuration.settings;
  if (const auto value = value_of({"ompi", "osc", "rdma", "no_locks", boolean})) {
    configuration.no_locks = is_true(*value);
  }
  if (const auto value = value_of({"ompi", "osc", "rdma", "acc_single_intrinsic", boolean})) {
    configuration.single_intrinsic = is_true(*value);
  }
  if (const auto value = btl_ofi("provider_include", text)) {
    set(settings, "ofi_provider", *value);
  }
  if (const auto value = btl_ofi("mode", integer)) {
    settings.ofi_mode = mode_of(*value);
  }
  if (const auto value = btl_ofi("disable_sep", boolean)) {
    settings.ofi_scalable_endpoints = !is_true(*value);
  }
  if (const auto value = btl_ofi("num_contexts_per_module", integer)) {
    set(settings, "contexts", *value);
  }
  return configuration;
}

} // namespace farside::mpi
