#pragma once

// How a writer wakes a sleeping reader: a byte in a pipe, which the writer opens through /proc.
// Where it cannot, the reader's FileServer writes the byte, so that a stopped reader holds nobody
// up.

#include "core/os/pipe.hpp"
#include "memory/shared_memory.hpp"

#include <array>
#include <cstddef>

namespace farside::transport::shm {

class Doorbell {
public:
  [[nodiscard]] FileHandle handle() const { return handle_of(pipe_.write_end); }
  /// Readable once somebody has rung.
  [[nodiscard]] int descriptor() const noexcept { return pipe_.read_end.get(); }
  void reset() noexcept;

private:
  Pipe pipe_; ///< the write end is kept, or the read end would report a hang-up
};

/// Rings other doorbells, and keeps only the last few open.
class Ringer {
public:
  Ringer();

  /// Does nothing if the doorbell is gone.
  void ring(const FileHandle& doorbell);

private:
  struct Open {
    FileHandle doorbell;
    Descriptor pipe;
  };
  /// Null if /proc does not give it.
  const Descriptor* open(const FileHandle& doorbell) noexcept;

  std::array<Open, 8> recent_;
  std::size_t oldest_ = 0;
};

} // namespace farside::transport::shm
