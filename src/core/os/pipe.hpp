#pragma once

#include "core/os/descriptor.hpp"
#include "core/text.hpp"

#include <fcntl.h>

#include <array>
#include <cerrno>

namespace farside {

/// Neither end blocks. Another process can open either end through a FileHandle of any of the two.
struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
      fail(ErrorCode::system, "cannot create a pipe: ", errno_text(errno), "; see ulimit -n");
    }
    read_end = Descriptor{ends[0]};
    write_end = Descriptor{ends[1]};
  }

  Descriptor read_end;
  Descriptor write_end;
};

} // namespace farside
