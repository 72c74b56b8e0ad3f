#include "transport/shm/doorbell.hpp"

#include "core/text.hpp"
#include "memory/file_server.hpp"

#include <fcntl.h>

#include <cerrno>

namespace farside::transport::shm {

void Doorbell::reset() noexcept {
  std::array<char, 256> rings;
  while (::read(descriptor(), rings.data(), rings.size()) == std::ssize(rings)) {
  }
}

// Holding a descriptor from the start leaves one to trade when the program has used up the rest.
Ringer::Ringer() { recent_.front().pipe = Descriptor{::open("/", O_PATH | O_CLOEXEC)}; }

void Ringer::ring(const FileHandle& doorbell) {
  if (const Descriptor* pipe = open(doorbell)) {
    // This fails only if the pipe is full, and then the reader wakes anyway.
    [[maybe_unused]] const ssize_t written = ::write(pipe->get(), "", 1);
  } else if (const int number = FileServer::write_byte(doorbell);
             number != 0 && number != ENOENT && !is_gone(doorbell)) {
    fail(ErrorCode::system, "cannot wake process ", shown_pid(doorbell.owner), ": ",
         errno_text(number));
  }
}

const Descriptor* Ringer::open(const FileHandle& doorbell) noexcept {
  for (const Open& entry : recent_) {
    if (entry.doorbell == doorbell) {
      return &entry.pipe;
    }
  }
  // Being a reader too, this process gets no SIGPIPE when the owner ends.
  Descriptor pipe = open_through_proc(doorbell, O_RDWR);
  if (!pipe && (errno == EMFILE || errno == ENFILE)) {
    recent_ = {};
    pipe = open_through_proc(doorbell, O_RDWR);
  }
  if (!pipe) {
    return nullptr;
  }
  Open& entry = recent_[oldest_++ % recent_.size()];
  entry = {doorbell, std::move(pipe)};
  return &entry.pipe;
}

} // namespace farside::transport::shm
