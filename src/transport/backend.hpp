#pragma once

// The one interface behind which shm, OFI and UCX sit. Everything else is written once above it.
//
// A Channel, and what it made, is used by one thread at a time. Different channels of a back end
// are used at once, with no lock between them. Backend's own calls, and the destruction of a
// Registration, come under the lock of the first channel. Failures are thrown as farside::Error.
// Objects are destroyed before the one that made them.

#include "bootstrap/nic.hpp"
#include "core/bytes.hpp"

#include <farside/element.hpp>
#include <farside/export.h>
#include <farside/settings.hpp>
#include <farside/system.hpp>
#include <farside/version.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace farside::transport {

/// The base of objects that stay where they are, since others point at them.
class Pinned {
public:
  Pinned() = default;
  Pinned(const Pinned&) = delete;
  Pinned(Pinned&&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  Pinned& operator=(Pinned&&) = delete;
  virtual ~Pinned() = default;
};

enum class Post : std::uint8_t {
  done,   ///< finished within the call; the Waiter is not told
  posted, ///< a later poll tells the Waiter, exactly once
  retry,  ///< no room, or no connection yet; nothing happened
};

/// Told from inside `Channel::poll`, and then calls nothing of the channel's.
class Waiter : public Pinned {
public:
  /// `failure` is null on success.
  virtual void finished(const char* failure) noexcept = 0;
};

/// Told from inside `Channel::poll`, and then calls only `Channel::make_buffer`.
class Receiver : public Pinned {
public:
  /// The bytes have any alignment, and are valid only during the call.
  virtual void receive(ByteSpan message) noexcept = 0;
};

/// Room for one message of `Traits::max_message` bytes, aligned to 16, that its channel can send.
class Buffer : public Pinned {
public:
  [[nodiscard]] virtual std::byte* data() noexcept = 0;
};

/// Another channel, as one channel reaches it.
class Endpoint : public Pinned {};

/// Memory that other ranks may access natively through this process's first channel.
class Registration : public Pinned {
public:
  /// For `Channel::unpack_key`. Offsets count from the first byte registered.
  [[nodiscard]] virtual Bytes key() const = 0;
};

class RemoteKey : public Pinned {};

struct RemoteMemory {
  Endpoint& endpoint;
  RemoteKey& key;
  std::uint64_t offset;
};

enum class AtomicForm : std::uint8_t { update, fetch, compare_swap };

struct AtomicKind {
  AtomicForm form;
  ElementType type;
  Op op; ///< `no_op` only with `fetch`; unused by `compare_swap`
};

struct AtomicBuffers {
  std::size_t count;
  const std::byte* source; ///< null for `no_op`
  const std::byte* expected;
  std::byte* result;
};

/// What carries a network back end's traffic, the worst first.
enum class Medium : std::uint8_t {
  sockets,
  makeshift, ///< an RDMA card, of which the library uses only the messages
  card,
};

struct Traits {
  static constexpr std::size_t never = std::numeric_limits<std::size_t>::max();

  /// "shm", "ofi:tcp;ofi_rxm", "ucx". Ranks whose names differ cannot talk.
  std::string name;
  /// At least 4 KiB, a multiple of 16, and the same on all ranks of one name.
  std::size_t max_message = 0;
  /// The most that one write or read takes; 0 if there are none.
  std::size_t max_transfer = 0;
  /// Bytes from which a native write or read beats a batch.
  std::size_t native_threshold = never;
  /// The same for a read, if that is fewer.
  std::size_t native_read_threshold = never;
  /// Never `automatic`. From `atomics` on, a post that is accepted needs no further poll to leave.
  Offload offload = Offload::none;
  /// The card has atomics of its own, but with a risk that only a window which declares them takes.
  bool atomics_if_declared = false;
  Medium medium = Medium::sockets;
  /// The IP interface that the back end uses, if it uses one.
  std::string interface;
  /// The choices that the back end made, as words separated by ", ".
  std::string details;
};

/// One context's resources. Nothing that it carries is ordered, messages included.
///
/// The caller's buffers are plain memory, valid until the Waiter is told. A back end that needs
/// them registered sees to that. Closing a channel drops what is in flight, tells no Waiter, and
/// never waits long for a peer; until then Waiters stay valid, and their Buffers may be gone only
/// after `close()`.
class Channel : public Pinned {
public:
  [[nodiscard]] virtual Bytes address() const = 0;
  /// Does not wait, and may be asked for one address twice, or for the channel's own.
  virtual std::unique_ptr<Endpoint> connect(ByteSpan address) = 0;
  virtual std::unique_ptr<RemoteKey> unpack_key(Endpoint& endpoint, ByteSpan key) = 0;
  virtual std::unique_ptr<Buffer> make_buffer() = 0;

  /// Finished when the buffer may be reused and the message will arrive with no further poll here.
  virtual Post send(Endpoint& to, Buffer& buffer, std::size_t bytes, Waiter& waiter) = 0;
  /// These three are finished when the target has applied them and any result is here.
  virtual Post write(RemoteMemory to, ByteSpan source, Waiter& waiter) = 0;
  virtual Post read(RemoteMemory from, std::span<std::byte> result, Waiter& waiter) = 0;
  virtual Post atomic(RemoteMemory at, AtomicKind kind, AtomicBuffers buffers, Waiter& waiter) = 0;

  /// One round: delivers messages, tells Waiters, and serves native accesses. It returns right
  /// after delivering, because replies leave only then. True if anything happened.
  virtual bool poll(Receiver& receiver) = 0;

  /// Becomes readable when `poll` has work after a successful `arm`. -1 if there is none.
  [[nodiscard]] virtual int wait_descriptor() const noexcept = 0;
  /// False if some work leaves that descriptor silent, so that a sleeper must also look now and
  /// then.
  [[nodiscard]] virtual bool announces_all_work() const noexcept { return true; }
  /// False if there is work already, so that the caller must poll instead of sleeping.
  virtual bool arm() = 0;

  /// Called about twice a second, for upkeep that no event announces. True if a poll must follow.
  virtual bool tend() { return false; }

  /// The peer is dead, and the endpoint will not be used again. Cancels what it can; Waiters may
  /// be told later or never.
  virtual void abandon(Endpoint& endpoint) noexcept = 0;
  /// The first step of teardown: stops all traffic, so that no Buffer or caller's memory is
  /// touched again. Keys, endpoints, buffers and the channel are then destroyed, in that order.
  /// No Registration is left by the time the first channel is closed. Once any channel of a back
  /// end is closed, the others are only closed too: contexts of a scalable endpoint progress each
  /// other.
  virtual void close() noexcept = 0;
};

class Backend : public Pinned {
public:
  [[nodiscard]] virtual const Traits& traits() const noexcept = 0;
  /// The first channel receives all requests; later ones talk to other ranks' first channels and
  /// receive only replies. At most `Settings::contexts` are opened.
  virtual std::unique_ptr<Channel> open_channel() = 0;
  /// `memory` is not empty. Called only if `Traits::max_transfer` is not 0.
  virtual std::unique_ptr<Registration> register_memory(std::span<std::byte> memory) = 0;
  /// The most elements that one `Channel::atomic` takes; 0 if it cannot do this one.
  [[nodiscard]] virtual std::size_t atomic_limit(AtomicKind kind) const = 0;
};

/// Where a process stands in its job.
struct Job {
  std::size_t ranks = 0; ///< 0 if that is not known
  std::size_t turn = 0;  ///< how many ranks of its host and NUMA node come before it
};

struct NetworkConfig {
  Settings settings;
  std::vector<bootstrap::Nic> nics; ///< the nearest first
  Job job;
};

/// What a network back end's module exports, as `extern "C" const Module farside_module`.
struct Module {
  /// `FARSIDE_VERSION_STRING`. It stays first, and only a module of the library's own is used.
  const char* version;
  std::unique_ptr<Backend> (*open)(const NetworkConfig& config);
  BackendInfo (*probe)(const NetworkConfig& config);
};

} // namespace farside::transport
