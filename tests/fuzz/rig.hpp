#pragma once

// A server and a stream on a channel that goes nowhere, so that a test can play the other rank.

#include "transport/server/server.hpp"

#include <array>
#include <vector>

namespace farside::test {

namespace wire = transport::wire;

/// In a command of words with one operand of up to 8 bytes.
struct WordRecord {
  std::uint64_t offset;
  std::uint64_t value;
};

/// The bytes of a message, or of part of one.
class Records {
public:
  template <class Record> Records& add(const Record& record) {
    return raw(std::as_bytes(std::span{&record, 1}));
  }
  Records& raw(ByteSpan more) {
    bytes.insert(bytes.end(), more.begin(), more.end());
    return *this;
  }
  /// `size` bytes that are not 0, and their padding.
  Records& filler(std::size_t size) {
    bytes.insert(bytes.end(), wire::padded(size), std::byte{1});
    return *this;
  }
  Records& select(std::uint64_t window) {
    return add(wire::Command{.verb = wire::Verb::select, .offset = window});
  }

  Bytes bytes;
};

/// Each part is a heap block of its own, so that AddressSanitizer sees an access one byte outside.
class RigWindow final : public transport::Exposure {
public:
  static constexpr std::size_t size = 256;
  /// Where two attached regions of `size` bytes lie, with a gap of `size` between them.
  static constexpr std::array<std::uint64_t, 2> regions{1024, 1024 + 2 * size};
  static constexpr std::size_t signal_count = 2;

  explicit RigWindow(bool is_revoked);

  /// Everything that a command could change.
  [[nodiscard]] Bytes contents() const;

  /// Declines question 0. Otherwise the question is the length of the answer.
  std::optional<Bytes> answer(const wire::Call& call, transport::Via via) override;
  bool resume() override { return false; }

private:
  [[nodiscard]] std::byte* locate_attached(std::uint64_t offset,
                                           std::uint64_t bytes) const noexcept override;

  mutable std::array<Bytes, 3> parts_{Bytes(size), Bytes(size), Bytes(size)};
  std::vector<std::atomic<std::uint64_t>> slots_ = decltype(slots_)(signal_count);
  AtomicControl control_{};
  std::atomic<std::int32_t> revoked_;
};

class Rig {
public:
  static constexpr std::size_t max_message = 4096;
  static constexpr transport::Identity identity{.id = 11, .token = 0x5ec2e7};
  static constexpr std::uint64_t open_window = 1;
  static constexpr std::uint64_t revoked_window = 2;

  Rig();

  /// Delivers `body` under `header`, and returns the messages that were sent in return.
  std::vector<Bytes> deliver(const wire::Header& header, ByteSpan body);
  std::vector<Bytes> deliver(ByteSpan message);

  /// The header of the next batch of a stream that has been introduced.
  wire::Header next_batch() { return {identity.token, client_stream, batches_++, wants_reply, 0}; }

  /// The other way: the rig's own stream.
  [[nodiscard]] transport::Stream& stream() { return lane_.stream(peer_); }
  /// Sends a batch with a get of `expected.bytes`.
  void ask(transport::Expected expected);
  /// The header of a next reply to `stream()`, which acknowledges all that was asked.
  wire::Header next_reply() {
    return {identity.token, own_stream_, replies_++, wire::Header::is_reply, asked_};
  }

  [[nodiscard]] std::uint64_t dropped() const noexcept { return lane_.dropped(); }

  RigWindow open{false};
  RigWindow revoked{true};

private:
  static constexpr std::uint64_t client_stream = 21;
  static constexpr std::uint16_t wants_reply = wire::Header::wants_reply;

  std::uint32_t batches_ = 0;
  std::uint32_t replies_ = 0;
  std::uint16_t asked_ = 0;
  std::uint64_t own_stream_ = 0;
  std::vector<Bytes> sent_;
  std::unique_ptr<transport::Backend> backend_;
  transport::Peer peer_;
  transport::Manners manners_;
  transport::Server server_;
  transport::Lane lane_;
};

} // namespace farside::test
