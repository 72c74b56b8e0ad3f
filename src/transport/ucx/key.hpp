#pragma once

#include "transport/backend.hpp"
#include "transport/ucx/handles.hpp"
#include "transport/ucx/link.hpp"

#include <cstdint>

namespace farside::transport::ucx {

/// What a Registration's key holds: UCX addresses remote memory by its virtual address.
inline Bytes make_key(const std::byte* base, ByteSpan packed_key) {
  return ByteWriter{}
      .value(std::uint64_t{reinterpret_cast<std::uintptr_t>(base)})
      .bytes(packed_key)
      .take();
}

/// UCX's keys belong to one endpoint each, so each is unpacked when it is first used.
class LinkKey final : public RemoteKey {
public:
  explicit LinkKey(ByteReader key) : base_{key.value<std::uint64_t>()}, packed_{key.copy()} {}

  [[nodiscard]] std::uint64_t address(std::uint64_t offset) const noexcept {
    return base_ + offset;
  }
  ucp_rkey_h for_main(Link& link) { return unpacked(main_, link.main()); }
  ucp_rkey_h for_atomics(Link& link) { return unpacked(atomics_, link.for_atomics()); }

private:
  ucp_rkey_h unpacked(KeyHandle& handle, ucp_ep_h endpoint) const {
    if (!handle) {
      ucp_rkey_h key = nullptr;
      check(ucp_ep_rkey_unpack(endpoint, packed_.data(), &key), "unpack another rank's key");
      handle.reset(key);
    }
    return handle.get();
  }

  std::uint64_t base_;
  Bytes packed_;
  KeyHandle main_;
  KeyHandle atomics_;
};

} // namespace farside::transport::ucx
