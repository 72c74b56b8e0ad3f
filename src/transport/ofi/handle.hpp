#pragma once

// Owners of libfabric's objects, and the check of its results.

#include "core/text.hpp"

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <array>
#include <cstdio>
#include <memory>

namespace farside::transport::ofi {

/// `result` is one of libfabric's negative error numbers.
inline const char* cause_of(ssize_t result) noexcept {
  return fi_strerror(static_cast<int>(-result));
}

inline void check(ssize_t result, const char* call) {
  if (result < 0) {
    fail(ErrorCode::transport, call, " failed: ", cause_of(result));
  }
}

struct Close {
  const char* opened_by = "";

  template <class Object> void operator()(Object* object) const noexcept {
    if (const int result = fi_close(&object->fid); result != 0) {
      std::array<char, 160> message{};
      (void)std::snprintf(message.data(), message.size(), "closing what %s opened failed: %s",
                          opened_by, cause_of(result));
      warn(message.data());
    }
  }
};
template <class Object> using Handle = std::unique_ptr<Object, Close>;

/// `open` makes the libfabric call named `call`, given the place for the new object.
template <class Object, class Open> Handle<Object> make_handle(const char* call, Open open) {
  Object* object = nullptr;
  check(open(&object), call);
  return Handle<Object>{object, Close{call}};
}

struct FreeInfo {
  void operator()(fi_info* info) const noexcept { fi_freeinfo(info); }
};
using Info = std::unique_ptr<fi_info, FreeInfo>;

/// One entry without those that follow it; an empty one for null.
inline Info copy_of(const fi_info* info) {
  Info copy{fi_dupinfo(info)};
  check(copy ? 0 : -FI_ENOMEM, "fi_dupinfo");
  return copy;
}

} // namespace farside::transport::ofi
