#include "transport/shm/backend.hpp"

#include "core/text.hpp"
#include "memory/file_server.hpp"
#include "memory/shared_memory.hpp"
#include "transport/shm/cma.hpp"
#include "transport/shm/doorbell.hpp"
#include "transport/shm/ring.hpp"

#include <fcntl.h>

#include <array>
#include <optional>

namespace farside::transport::shm {
namespace {

/// A flood must not keep one poll from returning, since replies leave only then.
constexpr int most_messages_per_poll = 32;

struct Address {
  FileHandle inbox;
  FileHandle doorbell;
};

struct Region {
  std::uint64_t address;
  std::uint64_t bytes;
};

Ring& ring_in(const Mapping& mapping) noexcept { return *reinterpret_cast<Ring*>(mapping.data()); }

Descriptor create_inbox() {
  Descriptor file = create_shared_file("farside-inbox", sizeof(Ring));
  reserve(file, 0, sizeof(Ring));
  return file;
}

class ShmBuffer final : public Buffer {
public:
  std::byte* data() noexcept override { return bytes_.data(); }

private:
  alignas(Ring::line) std::array<std::byte, Ring::max_message> bytes_;
};

struct ShmEndpoint final : Endpoint {
  explicit ShmEndpoint(const Address& peer)
      : address{peer}, inbox{open_handle(peer.inbox, O_RDWR), 0, sizeof(Ring)}, writer{ring_in(
                                                                                    inbox)} {}

  Address address;
  Mapping inbox;
  RingWriter writer;
  /// In another PID namespace its number would name some other process, or this one.
  std::optional<std::int32_t> pid = pid_for_calls(address.inbox.owner);
  std::optional<bool> attachable; ///< asked once, for the first key
};

class ShmRegistration final : public Registration {
public:
  explicit ShmRegistration(ByteSpan memory) noexcept
      : region_{reinterpret_cast<std::uintptr_t>(memory.data()), memory.size()} {}

  [[nodiscard]] Bytes key() const override { return ByteWriter{}.value(region_).take(); }

private:
  Region region_;
};

struct ShmKey final : RemoteKey {
  ShmKey(std::int32_t owner, Region registered) noexcept : pid{owner}, region{registered} {}
  std::int32_t pid;
  Region region;
};

/// The kernel would copy anywhere in the target, so the bounds are checked once more.
ForeignAddress locate(RemoteMemory memory, std::size_t bytes) {
  const auto& key = static_cast<ShmKey&>(memory.key);
  const Region& region = key.region;
  if (memory.offset > region.bytes || bytes > region.bytes - memory.offset) {
    fail(ErrorCode::out_of_range, bytes, " bytes at offset ", memory.offset, " lie outside the ",
         region.bytes, " that are registered");
  }
  return {key.pid, region.address + memory.offset};
}

class ShmChannel final : public Channel {
public:
  explicit ShmChannel(bool cma) : cma_{cma} {}

  [[nodiscard]] Bytes address() const override {
    return ByteWriter{}.value(Address{handle_of(file_), doorbell_.handle()}).take();
  }

  std::unique_ptr<Endpoint> connect(ByteSpan address) override {
    return std::make_unique<ShmEndpoint>(ByteReader{address}.value<Address>());
  }

  std::unique_ptr<RemoteKey> unpack_key(Endpoint& endpoint, ByteSpan key) override {
    const auto region = ByteReader{key}.value<Region>();
    auto& peer = static_cast<ShmEndpoint&>(endpoint);
    if (!cma_ || !peer.pid) {
      return nullptr;
    }
    if (!peer.attachable) {
      peer.attachable = may_attach({*peer.pid, region.address});
    }
    return *peer.attachable ? std::make_unique<ShmKey>(*peer.pid, region) : nullptr;
  }

  std::unique_ptr<Buffer> make_buffer() override {
    return std::make_unique_for_overwrite<ShmBuffer>();
  }

  Post send(Endpoint& to, Buffer& buffer, std::size_t bytes, Waiter& /*waiter*/) override {
    if (bytes > Ring::max_message) {
      fail(ErrorCode::transport, "a message of ", bytes, " bytes exceeds ", Ring::max_message);
    }
    auto& peer = static_cast<ShmEndpoint&>(to);
    const bool sent = peer.writer.try_write({static_cast<ShmBuffer&>(buffer).data(), bytes});
    // Also if nothing was sent: whoever filled the ring may have died before ringing.
    peer.writer.wake_reader([&] { ringer_.ring(peer.address.doorbell); });
    return sent ? Post::done : Post::retry;
  }

  Post write(RemoteMemory to, ByteSpan source, Waiter& /*waiter*/) override {
    write_across(locate(to, source.size()), source);
    return Post::done;
  }

  Post read(RemoteMemory from, std::span<std::byte> result, Waiter& /*waiter*/) override {
    read_across(locate(from, result.size()), result);
    return Post::done;
  }

  Post atomic(RemoteMemory /*at*/, AtomicKind /*kind*/, AtomicBuffers /*buffers*/,
              Waiter& /*waiter*/) override {
    fail(ErrorCode::unsupported, "cross-memory attach has no atomics");
  }

  bool poll(Receiver& receiver) override {
    int delivered = 0;
    for (; delivered < most_messages_per_poll && reader_.has_message(); ++delivered) {
      const ByteSpan message = reader_.front();
      receiver.receive(message);
      reader_.pop(message);
    }
    return delivered > 0;
  }

  [[nodiscard]] int wait_descriptor() const noexcept override { return doorbell_.descriptor(); }

  bool arm() override {
    doorbell_.reset();
    return reader_.begin_nap();
  }

  // Every post finishes within its call, so there is never anything to cancel.
  void abandon(Endpoint& /*endpoint*/) noexcept override {}
  void close() noexcept override {}

private:
  Descriptor file_ = create_inbox();
  Mapping inbox_{file_, 0, sizeof(Ring)};
  RingReader reader_{ring_in(inbox_)};
  Doorbell doorbell_;
  Ringer ringer_;
  bool cma_;
};

class ShmBackend final : public Backend {
public:
  explicit ShmBackend(bool cma) : cma_{cma} {
    traits_.name = "shm";
    traits_.max_message = Ring::max_message;
    // A copy holds its channel throughout, so longer ones are split to let it be polled.
    traits_.max_transfer = std::size_t{8} << 20;
    traits_.native_threshold = std::size_t{4} << 10;
  }

  [[nodiscard]] const Traits& traits() const noexcept override { return traits_; }
  std::unique_ptr<Channel> open_channel() override { return std::make_unique<ShmChannel>(cma_); }
  std::unique_ptr<Registration> register_memory(std::span<std::byte> memory) override {
    return std::make_unique<ShmRegistration>(memory);
  }
  [[nodiscard]] std::size_t atomic_limit(AtomicKind /*kind*/) const override { return 0; }

private:
  FileServer file_server_;
  Traits traits_;
  bool cma_;
};

} // namespace
} // namespace farside::transport::shm

namespace farside::transport {

std::unique_ptr<Backend> open_shm(const Settings& settings) {
  return std::make_unique<shm::ShmBackend>(settings.cma);
}

} // namespace farside::transport
