#include "transport/ucx/devices.hpp"

#include "transport/ucx/handles.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <sstream>
#include <tuple>

namespace farside::transport::ucx {
namespace {

std::string printed_info(ucp_context_h context) {
  char* data = nullptr;
  std::size_t size = 0;
  std::FILE* const stream = open_memstream(&data, &size);
  if (stream == nullptr) {
    fail(ErrorCode::system, "UCX's devices cannot be listed: ", errno_text(errno));
  }
  ucp_context_print_info(context, stream);
  (void)std::fclose(stream);
  const Handle<char*, std::free> owner{data};
  return {data, size};
}

/// "mlx5_0" names every port of that device.
bool names(const std::string& name, const Resource& resource) {
  return resource.device == name || resource.device.starts_with(name + ':');
}

std::string device_list(std::span<const Resource> resources) {
  std::set<std::string> devices;
  for (const Resource& resource : resources) {
    devices.insert(resource.device);
  }
  std::string list;
  for (const std::string& device : devices) {
    list += (list.empty() ? "" : ", ") + device;
  }
  return list.empty() ? "none" : list;
}

} // namespace

// UCP has no call that lists what is left after its own variables are applied, but it prints it:
// "#      resource 1  :  md 1  dev 1  flags -- tcp/lo".
std::vector<Resource> resources_of(ucp_context_h context) {
  std::vector<Resource> found;
  std::istringstream lines{printed_info(context)};
  for (std::string line; std::getline(lines, line);) {
    const std::size_t name = line.rfind(' ') + 1;
    const std::size_t slash = line.find('/', name);
    if (line.find(" resource ") != std::string::npos && slash != std::string::npos) {
      found.push_back({line.substr(name, slash - name), line.substr(slash + 1)});
    }
  }
  return found;
}

std::string choose_device(std::span<const Resource> resources, const NetworkConfig& config) {
  std::vector<Resource> network;
  std::copy_if(resources.begin(), resources.end(), std::back_inserter(network),
               [](const Resource& resource) { return resource.is_network(); });

  if (const std::string& wanted = config.settings.interface; !wanted.empty()) {
    const auto named = std::find_if(network.begin(), network.end(), [&](const Resource& resource) {
      return names(wanted, resource);
    });
    if (named == network.end()) {
      fail(ErrorCode::transport, "UCX has no active device '", wanted,
           "'; set FARSIDE_INTERFACE to one that it has: ", device_list(network));
    }
    return named->device;
  }

  const auto cost = [&nics = config.nics](const Resource& resource) {
    const auto nic = std::find_if(nics.begin(), nics.end(),
                                  [&](const std::string& name) { return names(name, resource); });
    return std::tuple{resource.is_tcp(), resource.device == "lo", nic - nics.begin()};
  };
  const auto best =
      std::min_element(network.begin(), network.end(),
                       [&](const Resource& a, const Resource& b) { return cost(a) < cost(b); });
  return best == network.end() ? "" : best->device;
}

} // namespace farside::transport::ucx
