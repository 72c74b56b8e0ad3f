#pragma once

#include <array>
#include <cstdio>
#include <string>
#include <vector>

namespace farside::bootstrap {

/// One function of a network card.
struct Nic {
  std::string pci;                ///< empty if it is on no such bus
  std::vector<std::string> names; ///< its RDMA devices, then its IP interfaces; perhaps none
  int distance = 0;               ///< from this process; only the order means anything
};

/// As in "0000:41:00.0".
inline std::string pci_address(unsigned domain, unsigned bus, unsigned device, unsigned function) {
  std::array<char, 40> address{};
  (void)std::snprintf(address.data(), address.size(), "%04x:%02x:%02x.%x", domain, bus, device,
                      function);
  return address.data();
}

} // namespace farside::bootstrap
