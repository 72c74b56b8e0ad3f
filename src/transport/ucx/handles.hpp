#pragma once

// Owners of UCP's objects.

#include "core/text.hpp"

#include <ucp/api/ucp.h>

#include <memory>
#include <string_view>
#include <type_traits>

namespace farside::transport::ucx {

template <auto destroy> struct Destroy {
  template <class T> void operator()(T* object) const noexcept { destroy(object); }
};
template <class Pointer, auto destroy>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, Destroy<destroy>>;

using ConfigHandle = Handle<ucp_config_t*, ucp_config_release>;
using ContextHandle = Handle<ucp_context_h, ucp_cleanup>;
using WorkerHandle = Handle<ucp_worker_h, ucp_worker_destroy>;
using KeyHandle = Handle<ucp_rkey_h, ucp_rkey_destroy>;

/// `action` completes "UCX could not ...".
inline void check(ucs_status_t status, std::string_view action) {
  if (status != UCS_OK) {
    fail(status == UCS_ERR_NO_MEMORY ? ErrorCode::out_of_memory : ErrorCode::transport,
         "UCX could not ", action, ": ", ucs_status_string(status));
  }
}

} // namespace farside::transport::ucx
