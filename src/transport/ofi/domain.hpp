#pragma once

#include "transport/backend.hpp"
#include "transport/ofi/provider.hpp"

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <map>
#include <mutex>

namespace farside::transport::ofi {

using Region = Handle<fid_mr>;

/// A libfabric domain with its addresses. Providers lock by domain, so each channel has its own,
/// apart from those that are contexts of one scalable endpoint.
class Domain : public Pinned {
public:
  /// Receive contexts that an address can name. It is the same on all ranks, whatever they open.
  static constexpr int context_bits = 8;

  Domain(const Provider& provider, fid_fabric& fabric, std::size_t ranks);

  [[nodiscard]] const Provider& provider() const noexcept { return provider_; }
  [[nodiscard]] fid_fabric* fabric() const noexcept { return &fabric_; }
  [[nodiscard]] fid_domain* get() const noexcept { return domain_.get(); }
  [[nodiscard]] fid_av* addresses() const noexcept { return addresses_.get(); }
  /// -1 unless the provider is sockets; see socket_set.hpp.
  [[nodiscard]] int socket_set() const noexcept { return socket_set_; }

  /// Thread-safe. `name` is what fi_getname gave at the peer.
  fi_addr_t resolve(ByteSpan name, std::uint8_t context);

  /// Returns libfabric's result, since running out of lockable memory may pass. `endpoint` is the
  /// one that will use the region.
  [[nodiscard]] int try_register(ByteSpan memory, std::uint64_t access, fid_ep& endpoint,
                                 Region& region) const;
  [[nodiscard]] Region register_memory(ByteSpan memory, std::uint64_t access,
                                       fid_ep& endpoint) const;

private:
  const Provider& provider_;
  fid_fabric& fabric_;
  Handle<fid_domain> domain_;
  Handle<fid_av> addresses_;
  int socket_set_ = -1;
  std::mutex mutex_;
  /// A name inserted twice would get two connections from some providers.
  std::map<std::string, fi_addr_t> resolved_;
};

} // namespace farside::transport::ofi
