#pragma once

// The UCP context, configured for farside, and the memory that is mapped in it.

#include "transport/backend.hpp"
#include "transport/ucx/devices.hpp"
#include "transport/ucx/handles.hpp"

#include <cstddef>
#include <span>
#include <vector>

namespace farside::transport::ucx {

/// With its headers, it fits one of the kernel's 64 KiB packets.
inline constexpr std::size_t max_message = std::size_t{60} << 10;

/// What UCX offers for traffic between nodes, under the user's `UCX_*` variables.
std::vector<Resource> survey();

/// Throws `transport`. A `UCX_*` variable that the user has set overrides farside's choice.
ContextHandle open_context(const NetworkConfig& network);

/// Memory that stays registered with the context's devices.
class Mapping : public Pinned {
public:
  Mapping(ucp_context_h context, std::span<std::byte> memory);
  ~Mapping() override;

  [[nodiscard]] ucp_mem_h get() const noexcept { return handle_; }
  /// For `ucp_ep_rkey_unpack`.
  [[nodiscard]] Bytes packed_key() const;

private:
  ucp_context_h context_;
  ucp_mem_h handle_ = nullptr;
};

} // namespace farside::transport::ucx
