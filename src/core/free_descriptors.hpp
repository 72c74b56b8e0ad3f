#pragma once

#include "core/os/descriptor.hpp"
#include "core/text.hpp"

#include <sys/eventfd.h>

#include <cerrno>
#include <vector>

namespace farside {

/// Throws `system` unless the process could open `count` more. For use ahead of a library that
/// takes a shortage badly.
inline void require_free_descriptors(std::size_t count) {
  std::vector<Descriptor> trials(count);
  for (Descriptor& trial : trials) {
    trial = Descriptor{::eventfd(0, EFD_CLOEXEC)};
    if (!trial) {
      fail(ErrorCode::system, "it needs ", count, " free descriptors: ", errno_text(errno),
           "; see ulimit -n");
    }
  }
}

} // namespace farside
