#pragma once

// All that a watcher and a listener ever say. The watcher sends the token of the listener's card,
// and the listener answers `welcome(token)`, or `rejection` if the token is not its own.

#include <sys/socket.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>

namespace farside::transport::watchdog {

constexpr std::uint64_t welcome(std::uint64_t token) noexcept { return ~token; }
inline constexpr std::uint64_t rejection = 0;

/// A new connection has room for it. If that is broken, the next read says so.
inline void send_word(int socket, std::uint64_t word) noexcept {
  (void)::send(socket, &word, sizeof word, MSG_NOSIGNAL);
}

class IncomingWord {
public:
  /// Takes what has arrived. Returns 0, or why the connection is over: ESHUTDOWN if the other side
  /// has closed it.
  int receive(int socket) noexcept {
    std::byte surplus{};
    const ssize_t got = complete() ? ::recv(socket, &surplus, 1, 0)
                                   : ::recv(socket, &bytes_[filled_], bytes_.size() - filled_, 0);
    if (got < 0) {
      return errno == EAGAIN ? 0 : errno;
    }
    if (got == 0 || complete()) {
      return ESHUTDOWN;
    }
    filled_ += static_cast<std::size_t>(got);
    return 0;
  }

  [[nodiscard]] bool complete() const noexcept { return filled_ == bytes_.size(); }
  [[nodiscard]] std::uint64_t value() const noexcept {
    return std::bit_cast<std::uint64_t>(bytes_);
  }

private:
  std::array<std::byte, sizeof(std::uint64_t)> bytes_{};
  std::size_t filled_ = 0;
};

} // namespace farside::transport::watchdog
