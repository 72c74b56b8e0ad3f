// Feeds the server batches, and a stream replies, that no honest rank would send. The sanitizers
// judge every access, and `require` the rest.
//
// The input is a script and not the messages themselves, so that most of it gets past the header
// and the lengths, which random bytes would not.

#include "rig.hpp"

#include <farside/detail/direct.hpp>

#include <fuzzer/FuzzedDataProvider.h>

#include <cstdio>
#include <cstdlib>
#include <deque>

namespace farside::test {
namespace {

void require(bool holds, const char* promise) {
  if (!holds) {
    (void)std::fprintf(stderr, "broken promise: %s\n", promise);
    std::abort();
  }
}

/// Must be settled exactly once.
struct Piece final : transport::Tracker {
  void expect() noexcept override { ++open; }
  bool settle(const transport::Failure*) noexcept override {
    require(--open == 0, "a result is settled once");
    return true;
  }
  int open = 0;
  Bytes memory;
  transport::Answer answer;
};

class Script {
public:
  Script(const std::uint8_t* data, std::size_t size) : input_{data, size} {}

  void play() {
    const Bytes untouched = rig_.revoked.contents();
    while (input_.remaining_bytes() > 0) {
      switch (up_to(5)) {
      case 0: ask(); break;
      case 1: deliver(rig_.next_reply(), entries()); break;
      case 2: deliver(any_header(), up_to(1) == 0 ? commands() : entries()); break;
      case 3: rig_.deliver(noise()); break;
      default: deliver(rig_.next_batch(), commands());
      }
    }
    require(rig_.revoked.contents() == untouched, "a revoked window does not change");
  }

private:
  std::uint32_t up_to(std::uint32_t most) { return input_.ConsumeIntegralInRange(0U, most); }
  template <class Enum> Enum any(std::uint32_t most) { return static_cast<Enum>(up_to(most)); }

  /// Mostly near an edge: of the memory, of a region, or of the integers.
  std::uint64_t offset() {
    constexpr std::uint64_t edges[]{0,
                                    RigWindow::size,
                                    RigWindow::regions[0],
                                    RigWindow::regions[1],
                                    RigWindow::regions[1] + RigWindow::size,
                                    std::uint64_t{1} << 62,
                                    std::uint64_t{1} << 63};
    if (up_to(15) == 15) {
      return input_.ConsumeIntegral<std::uint64_t>();
    }
    const std::uint64_t edge = input_.PickValueInArray(edges);
    return edge + up_to(255) - 128;
  }

  std::uint32_t length() {
    switch (up_to(7)) {
    case 0: return input_.ConsumeIntegral<std::uint32_t>();
    case 1: return up_to(Rig::max_message);
    case 2:
    case 3: return up_to(255);
    default: return 1U << up_to(7);
    }
  }

  Bytes noise() { return input_.ConsumeBytes<std::byte>(up_to(63)); }

  /// Of the length that was announced, or now and then not.
  void add_payload(Records& records, std::size_t announced) {
    if (announced > Rig::max_message || up_to(31) == 31) {
      records.raw(noise());
      return;
    }
    Bytes payload = noise();
    payload.resize(wire::padded(announced), std::byte{1});
    records.raw(payload);
  }

  void add_command(Records& records) {
    wire::Command command{any<wire::Verb>(18),
                          any<ElementType>(detail::element_type_count),
                          any<Op>(detail::op_count),
                          any<std::uint8_t>(127),
                          length(),
                          offset()};
    const bool words =
        command.verb >= wire::Verb::put_words && command.verb <= wire::Verb::compare_swap_words;
    if (words || command.verb == wire::Verb::select || command.verb == wire::Verb::signal) {
      command.offset = up_to(9);
    }
    if (words && up_to(7) != 7) {
      command.flags &= static_cast<std::uint8_t>(~wire::Command::strided);
      command.bytes = sizeof(WordRecord);
      records.add(command).add(WordRecord{offset(), up_to(255)});
      return;
    }
    if ((command.flags & wire::Command::strided) == 0) {
      records.add(command);
    } else {
      const wire::Shape shape{length(), length(), static_cast<std::int64_t>(offset())};
      command.bytes = up_to(7) == 7 ? command.bytes : shape.length * shape.count;
      records.add(command).add(shape);
    }
    add_payload(records, wire::payload_bytes(command));
  }

  Bytes commands() {
    Records records;
    records.select(1 + up_to(2));
    for (std::uint32_t count = up_to(7); count > 0; --count) {
      add_command(records);
    }
    return records.bytes;
  }

  Bytes entries() {
    Records records;
    for (std::uint32_t count = up_to(3); count > 0; --count) {
      const std::uint32_t bytes = up_to(3) == 0 ? sizeof(wire::Refusal) : length();
      records.add(wire::Entry{any<wire::Status>(5), any<std::uint8_t>(1), 0, bytes});
      add_payload(records, bytes);
    }
    return records.bytes;
  }

  wire::Header any_header() {
    wire::Header header = up_to(1) == 0 ? rig_.next_batch() : rig_.next_reply();
    switch (up_to(4)) {
    case 0: header.token += 1 + up_to(255); break;
    case 1: header.stream += up_to(3); break;
    case 2: header.sequence += up_to(4) - 2; break;
    case 3: header.flags = any<std::uint16_t>(7); break;
    default: header.applied = input_.ConsumeIntegral<std::uint16_t>();
    }
    return header;
  }

  /// Makes the rig's stream await a result: plain, scattered, or the answer to a call.
  void ask() {
    if (rig_.stream().failure() != nullptr) {
      return;
    }
    Piece& piece = pieces_.emplace_back();
    const std::size_t half = std::size_t{1} << up_to(5);
    transport::Expected expected{.tracker = &piece, .bytes = 2 * half};
    switch (up_to(2)) {
    case 0:
      piece.memory.resize(2 * half);
      expected.to = piece.memory.data();
      break;
    case 1:
      piece.memory.resize(3 * half);
      expected.scatter = std::make_shared<transport::Scatter>(
          Layout::strided(half, {{2, static_cast<std::ptrdiff_t>(2 * half)}}), piece.memory.data());
      break;
    default: expected = {.answer = &piece.answer, .bytes = 8};
    }
    rig_.ask(std::move(expected));
  }

  void deliver(const wire::Header& header, const Bytes& body) {
    const Bytes before = rig_.open.contents();
    const std::vector<Bytes> replies = rig_.deliver(header, body);
    if (header.token != Rig::identity.token) {
      require(replies.empty() && rig_.open.contents() == before, "a stranger is ignored");
    }
    for (const Bytes& reply : replies) {
      require(is_well_formed(reply), "a reply is a header and whole entries");
    }
  }

  static bool is_well_formed(const Bytes& reply) {
    std::size_t at = sizeof(wire::Header);
    while (at + sizeof(wire::Entry) <= reply.size()) {
      at += sizeof(wire::Entry) + wire::padded(detail::load_word<wire::Entry>(&reply[at]).bytes);
    }
    return at == reply.size();
  }

  FuzzedDataProvider input_;
  std::deque<Piece> pieces_;
  Rig rig_;
};

} // namespace
} // namespace farside::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // With announcements, single atomics are lock-free until a bulk one switches the window.
  farside::enable_announcements();
  farside::test::Script{data, size}.play();
  return 0;
}
