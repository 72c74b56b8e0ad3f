// farside's settings as MCA parameters, and the parameters of the components that it replaces.

#include "ompi_config.h"

#include "opal/mca/base/mca_base_var.h"

#include "mpi/failure.hpp"
#include "mpi/osc/glue.h"
#include "mpi/parameters.hpp"

#include <deque>
#include <exception>
#include <vector>

namespace farside::mpi {
namespace {

/// Open MPI writes a parameter's value where it is told, and owns any text.
union Storage {
  bool flag;
  int number;
  char* text = nullptr;
};

struct State {
  std::deque<Storage> storage;
  std::vector<std::pair<std::string, int>> settings; ///< each name, and its parameter's index
  int no_locks = -1;
  Configuration configuration;
  std::exception_ptr failure;
};

/// Never destroyed, since Open MPI may be finalized from an exit handler.
State& state() {
  static auto* const one = new State;
  return *one;
}

/// The value of a registered parameter, unless it is the default.
std::optional<std::string> chosen(int index, ParameterType type) {
  const Storage* value = nullptr;
  mca_base_var_source_t source = MCA_BASE_VAR_SOURCE_DEFAULT;
  if (mca_base_var_get_value(index, &value, &source, nullptr) != 0 ||
      source == MCA_BASE_VAR_SOURCE_DEFAULT) {
    return std::nullopt;
  }
  switch (type) {
  case ParameterType::boolean: return value->flag ? "1" : "0";
  case ParameterType::integer: return std::to_string(value->number);
  default: return value->text != nullptr ? value->text : "";
  }
}

/// A parameter whose component is not loaded has to be registered before it can be read.
std::optional<std::string> foreign_value(const Parameter& parameter) {
  const auto& [project, framework, component, name, type] = parameter;
  int index = mca_base_var_find(project, framework, component, name);
  if (index < 0) {
    index = mca_base_var_register(project, framework, component, name, "Honoured by osc/farside.",
                                  type == ParameterType::boolean   ? MCA_BASE_VAR_TYPE_BOOL
                                  : type == ParameterType::integer ? MCA_BASE_VAR_TYPE_INT
                                                                   : MCA_BASE_VAR_TYPE_STRING,
                                  nullptr, 0, {}, OPAL_INFO_LVL_9, MCA_BASE_VAR_SCOPE_READONLY,
                                  &state().storage.emplace_back());
  }
  return chosen(index, type);
}

} // namespace

Configuration configure() {
  if (state().failure != nullptr) {
    std::rethrow_exception(state().failure);
  }
  return state().configuration;
}

} // namespace farside::mpi

using namespace farside::mpi;

void farside_osc_register_settings(const void* component) {
  const auto add = [component](const char* name, const std::string& help, mca_base_var_type_t type,
                               Storage initial) {
    return mca_base_component_var_register(
        static_cast<const mca_base_component_t*>(component), name, help.c_str(), type, nullptr, 0,
        {}, OPAL_INFO_LVL_1, MCA_BASE_VAR_SCOPE_READONLY, &state().storage.emplace_back(initial));
  };
  state().no_locks =
      add("no_locks", "The default of the info key no_locks.", MCA_BASE_VAR_TYPE_BOOL, {});
  state().settings.clear();
  for (farside::SettingInfo& setting : farside::describe({})) {
    const std::string help = farside::text(setting.help, " Takes ", setting.choices, ". ",
                                           setting.variable, " overrides it.");
    state().settings.emplace_back(setting.name,
                                  add(setting.name.c_str(), help, MCA_BASE_VAR_TYPE_STRING,
                                      {.text = setting.default_value.data()}));
  }
}

// A bad value becomes the error of the first call that makes a window.
void farside_osc_read_parameters() {
  try {
    Configuration configuration = translate_parameters(foreign_value);
    if (const auto value = chosen(state().no_locks, ParameterType::boolean)) {
      configuration.no_locks = *value == "1";
    }
    for (const auto& [name, index] : state().settings) {
      if (const auto value = chosen(index, ParameterType::text)) {
        farside::set(configuration.settings, name, *value);
      }
    }
    state().configuration = configuration;
  } catch (...) {
    state().failure = std::current_exception();
  }
}
