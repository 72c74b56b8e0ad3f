#include "transport/ucx/devices.hpp"

#include "transport/device_choice.hpp"
#include "transport/ucx/handles.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>
#include <utility>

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

/// The kind of link, the speed and the subnet of a port. Empty if the kernel does not tell.
std::string network_of(const std::string& card, const std::string& port) {
  const auto line_of = [&](const char* file) {
    std::ifstream in{text("/sys/class/infiniband/", card, "/ports/", port, "/", file)};
    std::string line;
    std::getline(in, line);
    return line;
  };
  constexpr std::size_t subnet_letters = 19;
  return line_of("link_layer") + line_of("rate") + line_of("gids/0").substr(0, subnet_letters);
}

/// "mlx5_0" names every port of that device.
Device description_of(const Resource& resource) {
  if (!resource.is_rdma()) {
    return {{resource.device}, {}, {}};
  }
  const std::size_t colon = resource.device.find(':');
  const std::string card = resource.device.substr(0, colon);
  return {{resource.device, card}, {}, network_of(card, resource.device.substr(colon + 1))};
}

/// An IP interface stands for the RDMA device of its card, unless the card has several.
std::string named_device(std::span<const Resource> network, const NetworkConfig& config) {
  const std::string& wanted = config.settings.interface;
  std::set<std::string> on_its_card;
  std::string named;
  for (const Resource& resource : network) {
    const Device device = description_of(resource);
    if (named.empty() && device.has_name(wanted)) {
      named = resource.device;
    }
    if (resource.is_rdma() && device.shares_card_with(wanted, config.nics)) {
      on_its_card.insert(resource.device);
    }
  }
  return on_its_card.size() == 1 ? *on_its_card.begin() : named;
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
    std::string named = named_device(network, config);
    if (named.empty()) {
      fail(ErrorCode::transport, "UCX has no active device '", wanted,
           "'; set FARSIDE_INTERFACE to one that it has: ", device_list(network));
    }
    return named;
  }
  if (network.empty()) {
    return {};
  }

  const auto cost = [](const Resource& resource) {
    return std::pair{resource.is_tcp(), resource.device == "lo"};
  };
  const auto least = cost(std::ranges::min(network, {}, cost));
  std::erase_if(network, [&](const Resource& resource) { return cost(resource) != least; });
  std::vector<Device> devices;
  std::ranges::transform(network, std::back_inserter(devices), description_of);
  return network[nearest_device(devices, config)].device;
}

} // namespace farside::transport::ucx
