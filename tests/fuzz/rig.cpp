#include "rig.hpp"

#include <farside/detail/direct.hpp>

#include <algorithm>
#include <utility>

namespace farside::test {
namespace {

using namespace transport;

struct HeapBuffer final : Buffer {
  std::byte* data() noexcept override { return bytes.data(); }
  Bytes bytes = Bytes(Rig::max_message);
};

[[noreturn]] void refuse() { fail(ErrorCode::unsupported, "the rig's channel has only messages"); }

/// Keeps what is sent through it.
class Recorder final : public Channel {
public:
  explicit Recorder(std::vector<Bytes>& sent) noexcept : sent_{sent} {}

  [[nodiscard]] Bytes address() const override { return Bytes(8); }
  std::unique_ptr<Endpoint> connect(ByteSpan) override { return std::make_unique<Endpoint>(); }
  std::unique_ptr<Buffer> make_buffer() override { return std::make_unique<HeapBuffer>(); }
  Post send(Endpoint&, Buffer& buffer, std::size_t bytes, Waiter&) override {
    sent_.emplace_back(buffer.data(), buffer.data() + bytes);
    return Post::done;
  }

  std::unique_ptr<RemoteKey> unpack_key(Endpoint&, ByteSpan) override { refuse(); }
  Post write(RemoteMemory, ByteSpan, Waiter&) override { refuse(); }
  Post read(RemoteMemory, std::span<std::byte>, Waiter&) override { refuse(); }
  Post atomic(RemoteMemory, AtomicKind, AtomicBuffers, Waiter&) override { refuse(); }
  bool poll(Receiver&) override { return false; }
  [[nodiscard]] int wait_descriptor() const noexcept override { return -1; }
  bool arm() override { return true; }
  void abandon(Endpoint&) noexcept override {}
  void close() noexcept override {}

private:
  std::vector<Bytes>& sent_;
};

class RecorderBackend final : public Backend {
public:
  explicit RecorderBackend(std::vector<Bytes>& sent) : sent_{sent} {
    traits_.name = "rig";
    traits_.max_message = Rig::max_message;
  }
  [[nodiscard]] const Traits& traits() const noexcept override { return traits_; }
  std::unique_ptr<Channel> open_channel() override { return std::make_unique<Recorder>(sent_); }
  std::unique_ptr<Registration> register_memory(std::span<std::byte>) override { refuse(); }
  [[nodiscard]] std::size_t atomic_limit(AtomicKind) const override { return 0; }

private:
  std::vector<Bytes>& sent_;
  Traits traits_;
};

} // namespace

RigWindow::RigWindow(bool is_revoked) : revoked_{is_revoked ? 1 : 0} {
  memory = parts_[0];
  atomics = {control_, {}};
  signals = slots_;
  revoked = &revoked_;
}

Bytes RigWindow::contents() const {
  Records all;
  for (const Bytes& part : parts_) {
    all.raw(part);
  }
  for (const auto& slot : slots_) {
    all.add(slot.load());
  }
  return all.bytes;
}

std::optional<Bytes> RigWindow::answer(const wire::Call& call, Via) {
  if (call.question == 0) {
    return std::nullopt;
  }
  return Bytes(std::min<std::size_t>(call.question, wire::max_answer));
}

std::byte* RigWindow::locate_attached(std::uint64_t offset, std::uint64_t bytes) const noexcept {
  for (std::size_t i = 0; i < regions.size(); ++i) {
    if (const std::uint64_t inside = offset - regions[i]; inside < size && bytes <= size - inside) {
      return parts_[1 + i].data() + inside;
    }
  }
  return nullptr;
}

Rig::Rig()
    : backend_{std::make_unique<RecorderBackend>(sent_)}, lane_{*backend_, Via::network, identity,
                                                                manners_, &server_} {
  static std::atomic<std::uint32_t> slot; // without one, no atomic would be lock-free
  detail::announcement = &slot;
  peer_.set_located();
  server_.expose(open_window, open);
  server_.expose(revoked_window, revoked);
  deliver(
      next_batch(),
      Records{}.add(wire::Command{.verb = wire::Verb::introduce, .bytes = 16}).filler(16).bytes);
}

std::vector<Bytes> Rig::deliver(const wire::Header& header, ByteSpan body) {
  return deliver(Records{}.add(header).raw(body).bytes);
}

std::vector<Bytes> Rig::deliver(ByteSpan message) {
  // A copy that ends where the message does, and starts at an odd address, as a channel's may.
  Bytes exact(1 + message.size());
  std::copy(message.begin(), message.end(), exact.begin() + 1);
  lane_.receive(ByteSpan{exact}.subspan(1));
  lane_.poll();
  return std::exchange(sent_, {});
}

void Rig::ask(Expected expected) {
  Stream& own = stream();
  own.make_room(expected.bytes, false, true);
  own.append(open_window, {.verb = wire::Verb::get}, {0, expected.bytes});
  own.expect(std::move(expected));
  own.send();
  ++asked_;
  own_stream_ = detail::load_word<wire::Header>(sent_.back().data()).stream;
  sent_.clear();
}

} // namespace farside::test
