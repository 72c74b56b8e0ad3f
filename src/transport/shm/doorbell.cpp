#include "transport/shm/doorbell.hpp"

#include <fcntl.h>

namespace farside::transport::shm {

void Doorbell::reset() noexcept {
  std::array<char, 256> rings;
  while (::read(descriptor(), rings.data(), rings.size()) == std::ssize(rings)) {
  }
}

// Holding a descriptor from the start leaves one to trade when the program has used up the rest.
Ringer::Ringer() { recent_.front().pipe = Descriptor{::open("/", O_PATH | O_CLOEXEC)}; }

void Ringer::ring(const FileHandle& doorbell) {
  try {
    // This fails only if the pipe is full, and then the reader wakes anyway.
    [[maybe_unused]] const ssize_t written = ::write(open(doorbell).get(), "", 1);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::peer_failed) {
      throw;
    }
  }
}

const Descriptor& Ringer::open(const FileHandle& doorbell) {
  for (const Open& entry : recent_) {
    if (entry.doorbell == doorbell) {
      return entry.pipe;
    }
  }
  // Being a reader too, this process gets no SIGPIPE when the owner ends.
  Descriptor pipe;
  try {
    pipe = open_handle(doorbell, O_RDWR);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::system) {
      throw;
    }
    recent_ = {};
    pipe = open_handle(doorbell, O_RDWR);
  }
  Open& entry = recent_[oldest_++ % recent_.size()];
  entry = {doorbell, std::move(pipe)};
  return entry.pipe;
}

} // namespace farside::transport::shm
