#pragma once

// farside's atomics in libfabric's terms.

#include "transport/backend.hpp"

#include <rdma/fi_atomic.h>

#include <optional>

namespace farside::transport::ofi {

struct FabricAtomic {
  fi_datatype type;
  fi_op op;
};

/// Empty if libfabric has no such atomic.
std::optional<FabricAtomic> translate(AtomicKind kind) noexcept;

/// The most elements that the provider takes in one such atomic; 0 if it lacks it.
std::size_t provider_limit(fid_domain& domain, AtomicKind kind) noexcept;

} // namespace farside::transport::ofi
