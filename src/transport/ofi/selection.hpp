#pragma once

// Asks libfabric what it has, and puts that in order.

#include "transport/backend.hpp"
#include "transport/ofi/provider.hpp"

#include <vector>

namespace farside::transport::ofi {

/// The providers that the settings allow, the best first, each on its best device. Throws
/// `transport`, naming what there is, if there are none.
std::vector<Provider> select_providers(const NetworkConfig& config);

/// Every provider on every device, and why any cannot serve under these settings.
std::vector<ProviderInfo> list_providers(const NetworkConfig& config);

} // namespace farside::transport::ofi
