#pragma once

// What farside finds on this machine. These calls are local and need no runtime.

#include <farside/export.h>
#include <farside/settings.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace farside {

/// The library's version, such as "1.0.0".
FARSIDE_API std::string_view version() noexcept;

/// Where this process runs, according to hwloc.
struct LocalityInfo {
  int numa_node = -1; ///< -1 if the process may run on several
  int numa_nodes = 1;
  int cores = 1;
  std::vector<std::string> nics; ///< network devices, the nearest first
};
FARSIDE_API LocalityInfo locality();

struct ProviderInfo {
  std::string name; ///< a libfabric provider or a UCX transport
  std::string device;
  std::string problem; ///< why farside cannot use it; empty if it can
};
struct BackendInfo {
  std::string name;    ///< "ofi" or "ucx"
  std::string version; ///< of libfabric or UCX
  std::string problem; ///< why it cannot start; empty if it can
  std::vector<ProviderInfo> providers;
};
/// Loads every network back end to ask it.
FARSIDE_API std::vector<BackendInfo> probe_backends(const Settings& settings);

} // namespace farside
