#pragma once

// The parameters of Open MPI's osc/rdma and btl/ofi that farside honours.

#include "mpi/session.hpp"

#include <functional>
#include <optional>
#include <string>

namespace farside::mpi {

enum class ParameterType { boolean, integer, text };

/// A parameter as Open MPI registers it.
struct Parameter {
  const char* project;
  const char* framework;
  const char* component;
  const char* name;
  ParameterType type;
};

/// Gives a parameter's value if the user has set it.
using ParameterSource = std::function<std::optional<std::string>(const Parameter&)>;

Configuration translate_parameters(const ParameterSource& value_of);

} // namespace farside::mpi
