#pragma once

// Which of a library's devices a rank takes, for both network back ends.

#include "transport/backend.hpp"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace farside::transport {

/// A device as libfabric or UCX describes it. Their names need not be the kernel's: the card that
/// libfabric calls cxi0 has only the interface hsn0.
struct Device {
  std::vector<std::string> names;
  std::string pci; ///< empty if the library does not say
  /// Equal for devices that can stand in for each other. Empty if that is not known.
  std::string network;

  [[nodiscard]] bool has_name(const std::string& name) const {
    return std::ranges::find(names, name) != names.end();
  }

  /// Its place in `nics`, or their number if it is none of them.
  [[nodiscard]] std::size_t place_in(std::span<const bootstrap::Nic> nics) const {
    const auto is_this = [this](const bootstrap::Nic& nic) {
      return !pci.empty() && !nic.pci.empty()
                 ? pci == nic.pci
                 : std::ranges::find_first_of(nic.names, names) != nic.names.end();
    };
    return static_cast<std::size_t>(std::ranges::find_if(nics, is_this) - nics.begin());
  }

  /// Whether the kernel has `name` for its card.
  [[nodiscard]] bool shares_card_with(const std::string& name,
                                      std::span<const bootstrap::Nic> nics) const {
    const std::size_t place = place_in(nics);
    return place < nics.size() && std::ranges::count(nics[place].names, name) != 0;
  }
};

/// The index of the nearest of `devices`, which is not empty. Ranks take turns among the cards that
/// are as near as that one and on its network. Of several entries for a card, the first counts.
inline std::size_t nearest_device(std::span<const Device> devices, const NetworkConfig& config) {
  std::vector<std::pair<std::size_t, std::size_t>> places; // in `nics`, and in `devices`
  for (std::size_t index = 0; index < devices.size(); ++index) {
    places.emplace_back(devices[index].place_in(config.nics), index);
  }
  std::ranges::sort(places);
  const auto [first_place, first] = places.front();

  std::vector<std::size_t> equals{first};
  std::size_t last_place = first_place;
  for (const auto& [place, index] : places) {
    if (place != last_place && place < config.nics.size() &&
        config.nics[place].distance == config.nics[first_place].distance &&
        !devices[index].network.empty() && devices[index].network == devices[first].network) {
      equals.push_back(index);
      last_place = place;
    }
  }
  return equals[config.job.turn % equals.size()];
}

} // namespace farside::transport
