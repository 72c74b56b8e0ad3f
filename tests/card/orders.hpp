#pragma once

// What passes between a process and its card, over Unix sockets that keep message boundaries.

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <compare>
#include <cstdint>

namespace card {

/// The descriptors that a card starts with.
enum Inherited : int {
  listener = 3, ///< origins connect here, send Orders and get Reports
  control,      ///< the host sends Exposures, and each comes back once it holds
  inbox,        ///< messages for the host: an Envelope, then the bytes
  processor,    ///< the host's thread for coherent atomics; closed if there is none
  first_unused,
};

/// An endpoint's address, and the end of its card's socket name.
using Name = std::array<char, 16>;

/// A post's place in a chain of round trips. See card_counts.hpp.
struct Depth {
  std::uint64_t count_number = 0; ///< each reset starts another count
  std::uint64_t round_trips = 0;

  friend auto operator<=>(const Depth&, const Depth&) = default; // NOLINT(modernize-use-nullptr)
};

struct Envelope {
  Name from{};
  Depth depth;
  Depth answers; ///< of the deepest message that the sender had read from the receiver
};

struct Span {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
};

/// One post. It names the origin's buffers, which the card touches only when it serves the post.
struct Order {
  enum class Kind : std::uint8_t { message, write, read, atomic };

  Kind kind = Kind::message;
  Span local;               ///< the source, or where a read goes
  std::uint64_t remote = 0; ///< as the target's region counts addresses
  std::uint64_t key = 0;
  fi_op op = FI_ATOMIC_READ;
  std::uint64_t expected = 0; ///< the address of what FI_CSWAP compares with
  bool fetches = false;
  Envelope envelope{};
  std::uint64_t number = 0;
};

struct Report {
  std::uint64_t number = 0;
  std::uint64_t fetched = 0;
  int error = 0;
};

/// With an empty `memory`, it withdraws the key.
struct Exposure {
  std::uint64_t key = 0;
  Span memory;
  std::uint64_t base = 0; ///< the remote address of the first byte
  std::uint64_t access = 0;
};

/// An atomic on 4 or 8 bytes of the host's memory.
struct Update {
  Span word;
  fi_op op = FI_ATOMIC_READ;
  std::uint64_t operand = 0;
  std::uint64_t expected = 0;

  [[nodiscard]] std::uint64_t applied_to(std::uint64_t old) const {
    switch (op) {
    case FI_SUM: return old + operand;
    case FI_BAND: return old & operand;
    case FI_BOR: return old | operand;
    case FI_BXOR: return old ^ operand;
    case FI_ATOMIC_WRITE: return operand;
    case FI_CSWAP: return old == expected ? operand : old;
    default: return old;
    }
  }
};

inline std::uint64_t address_of(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

inline void* pointer_to(std::uint64_t address) {
  return reinterpret_cast<void*>(address); // NOLINT(performance-no-int-to-ptr)
}

/// Repeats a system call that a signal interrupted.
template <class Call> auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) {
    result = call();
  }
  return result;
}

template <class T> bool send_one(int socket, const T& value) {
  return uninterrupted([&] { return send(socket, &value, sizeof value, MSG_NOSIGNAL); }) > 0;
}

enum class Got : std::uint8_t { one, nothing_yet, end };

template <class T> Got receive_one(int socket, T& value) {
  const ssize_t size = uninterrupted([&] { return recv(socket, &value, sizeof value, 0); });
  if (size > 0) {
    return Got::one;
  }
  return size < 0 && errno == EAGAIN ? Got::nothing_yet : Got::end;
}

} // namespace card
