#include <farside/c/settings.h>

#include "c/handles.hpp"

#include <farside/system.hpp>

using namespace farside;
using namespace farside::c;

farside_status farside_settings_create(farside_settings** settings) {
  return deliver_handle(settings, "settings", [] { return Settings{}; });
}

void farside_settings_release(farside_settings* settings) { delete settings; }

farside_status farside_settings_set(farside_settings* settings, const char* name,
                                    const char* value) {
  return guarded([&] {
    set(required(settings, "settings")->settings, required(name, "name"), required(value, "value"));
  });
}

farside_status farside_settings_apply_environment(farside_settings* settings) {
  return guarded(
      [&] { required(settings, "settings")->settings = with_environment(settings_of(settings)); });
}

farside_status farside_settings_describe(const farside_settings* settings,
                                         void (*visit)(const farside_setting_info*, void*),
                                         void* argument) {
  return guarded([&] {
    for (const SettingInfo& row : describe(settings_of(settings))) {
      const farside_setting_info info{sizeof info,
                                      row.name.c_str(),
                                      row.variable.c_str(),
                                      row.choices.c_str(),
                                      row.default_value.c_str(),
                                      row.value.c_str(),
                                      row.help.c_str(),
                                      row.must_agree};
      required(visit, "visit")(&info, argument);
    }
  });
}

const char* farside_version() { return version().data(); }

farside_status farside_locality(void (*visit)(const farside_locality_info*, void*),
                                void* argument) {
  return guarded([&] {
    const LocalityInfo here = locality();
    std::vector<const char*> nics(here.nics.size());
    std::transform(here.nics.begin(), here.nics.end(), nics.begin(),
                   [](const std::string& nic) { return nic.c_str(); });
    const farside_locality_info info{sizeof info, here.numa_node, here.numa_nodes,
                                     here.cores,  nics.data(),    nics.size()};
    required(visit, "visit")(&info, argument);
  });
}

farside_status farside_probe_backends(const farside_settings* settings,
                                      void (*visit)(const farside_backend_info*, void*),
                                      void* argument) {
  return guarded([&] {
    required(visit, "visit");
    for (const BackendInfo& backend : probe_backends(settings_of(settings))) {
      const auto show = [&](const ProviderInfo& provider) {
        const farside_backend_info info{
            sizeof info,           backend.name.c_str(),    backend.version.c_str(),
            provider.name.c_str(), provider.device.c_str(), provider.problem.c_str()};
        visit(&info, argument);
      };
      show({"", "", backend.problem});
      std::for_each(backend.providers.begin(), backend.providers.end(), show);
    }
  });
}
