#pragma once

#include "core/os/descriptor.hpp"

#include <sys/eventfd.h>

#include <cerrno>

namespace farside::transport {

/// Whether a connection would fail for that reason, which back ends often do not tell.
inline bool lacks_descriptors() noexcept {
  const Descriptor trial{::eventfd(0, EFD_CLOEXEC)};
  return !trial && (errno == EMFILE || errno == ENFILE);
}

} // namespace farside::transport
