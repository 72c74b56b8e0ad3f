// Each kind of bad command or reply is refused, and touches no memory.

#include "rig.hpp"

#include <farside/detail/direct.hpp>

#include <gtest/gtest.h>

#include <limits>

namespace farside::test {
namespace {

using wire::Command;
using wire::Status;
using wire::Verb;

constexpr std::uint64_t end = RigWindow::size;
constexpr std::uint64_t far = std::uint64_t{1} << 63;

/// A command with a payload of the length that it announces.
Records whole(Command command, std::optional<wire::Shape> shape = std::nullopt) {
  Records records;
  if (shape) {
    command.flags = Command::strided;
    records.add(command).add(*shape);
  } else {
    records.add(command);
  }
  return records.filler(wire::payload_bytes(command));
}

Command put(std::uint64_t offset, std::uint32_t bytes) {
  return {.verb = Verb::put, .bytes = bytes, .offset = offset};
}

Command atomic(Verb verb, ElementType type, Op op, std::uint32_t bytes, std::uint64_t offset = 0) {
  return {.verb = verb, .type = type, .op = op, .bytes = bytes, .offset = offset};
}

Records word(Verb verb, std::uint64_t size, std::uint64_t offset) {
  return Records{}
      .add(atomic(verb, ElementType::uint64, Op::sum, sizeof(WordRecord), size))
      .add(WordRecord{offset, 1});
}

Records signal(std::uint64_t slot, std::uint32_t bytes = 8) {
  return whole({.verb = Verb::signal, .bytes = bytes, .offset = slot});
}

/// One of each verb that reaches memory, on 8 bytes at `offset`.
std::vector<Records> accesses(std::uint64_t offset) {
  std::vector<Records> all{word(Verb::put_words, 8, offset),
                           word(Verb::accumulate_words, 8, offset),
                           word(Verb::get_accumulate_words, 8, offset)};
  for (const Verb verb :
       {Verb::put, Verb::get, Verb::accumulate, Verb::get_accumulate, Verb::compare_swap}) {
    all.push_back(whole(atomic(verb, ElementType::uint64, Op::sum, 8, offset)));
  }
  return all;
}

struct Verdict {
  Status status = Status::ok; ///< of the reply's first entry, if it has one
  bool changed = false;
  friend bool operator==(const Verdict&, const Verdict&) = default;
  friend void PrintTo(const Verdict& verdict, std::ostream* out) {
    *out << "status " << static_cast<int>(verdict.status) << (verdict.changed ? ", changed" : "");
  }
};

Verdict judge(Rig& rig, const Records& commands, std::uint64_t window = Rig::open_window) {
  const auto contents = [&rig] { return std::pair{rig.open.contents(), rig.revoked.contents()}; };
  const auto before = contents();
  const std::vector<Bytes> replies =
      rig.deliver(rig.next_batch(), Records{}.select(window).raw(commands.bytes).bytes);
  Verdict verdict{.changed = contents() != before};
  if (!replies.empty() && replies.front().size() > sizeof(wire::Header)) {
    verdict.status = detail::load_word<wire::Entry>(&replies.front()[sizeof(wire::Header)]).status;
  }
  return verdict;
}

Verdict judge(const Records& commands, std::uint64_t window = Rig::open_window) {
  Rig rig;
  return judge(rig, commands, window);
}

void expect_refused(Status status, const std::vector<Records>& cases,
                    std::uint64_t window = Rig::open_window) {
  for (std::size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(judge(cases[i], window), Verdict{status}) << "case " << i;
  }
}

constexpr Verdict applied{Status::ok, true};

// Without this, the others would pass on a rig that refuses everything.
TEST(Commands, TheLastBytesThatAreExposedAreServed) {
  for (const std::uint64_t offset : {end - 8, RigWindow::regions[1] + end - 8}) {
    for (const Records& access : accesses(offset)) {
      EXPECT_EQ(judge(access).status, Status::ok);
    }
    EXPECT_EQ(judge(whole(put(offset, 8))), applied);
  }
  EXPECT_EQ(judge(whole(put(end - 8, 16), wire::Shape{8, 2, 8 - std::int64_t{end}})), applied);
  EXPECT_EQ(judge(whole(put(RigWindow::regions[0], 16), wire::Shape{8, 2, 2 * end})), applied);
  EXPECT_EQ(judge(signal(RigWindow::signal_count - 1)), applied);
}

TEST(Commands, AWindowThatIsUnknownOrRevokedIsRefused) {
  std::vector<Records> cases = accesses(0);
  cases.push_back(signal(0));
  expect_refused(Status::no_window, cases, 99);
  expect_refused(Status::no_window, cases, Rig::revoked_window);
}

TEST(Commands, ABatchKeepsToTheWindowThatWasSelectedLast) {
  Rig rig;
  const auto changes_unselected = [&rig](std::uint64_t offset) {
    const Bytes before = rig.open.contents();
    rig.deliver(rig.next_batch(), whole(put(offset, 8)).bytes);
    return rig.open.contents() != before;
  };
  EXPECT_FALSE(changes_unselected(0));
  EXPECT_EQ(judge(rig, whole(put(8, 8))), applied);
  EXPECT_TRUE(changes_unselected(16));
  EXPECT_EQ(judge(rig, whole(put(24, 8)), 99), Verdict{Status::no_window});
  EXPECT_FALSE(changes_unselected(32));
}

TEST(Commands, AnOddWordAmongAddsCostsNoneOfTheOthers) {
  for (const std::uint64_t odd : {end - 7, std::uint64_t{17}, RigWindow::regions[0]}) {
    SCOPED_TRACE(odd);
    Rig rig;
    const std::array<WordRecord, 4> words{{{0, 1}, {end - 8, 2}, {odd, 4}, {0, 8}}};
    const Command command =
        atomic(Verb::accumulate_words, ElementType::uint64, Op::sum, sizeof words, 8);
    const Records adds = Records{}.add(command).add(words);
    EXPECT_EQ(judge(rig, adds).status, odd == end - 7 ? Status::out_of_range : Status::ok);
    const auto at = [&rig](std::uint64_t offset) {
      return detail::load_word<std::uint64_t>(rig.open.locate(offset, 8));
    };
    EXPECT_EQ(at(0), 9U);
    EXPECT_EQ(at(end - 8), 2U);
    if (odd != end - 7) {
      EXPECT_EQ(at(odd), 4U);
    }
  }
}

TEST(Commands, AnAccessOutOfBoundsIsRefused) {
  for (const std::uint64_t offset : {end - 7, end, RigWindow::regions[0] - 1,
                                     RigWindow::regions[0] + end - 7, far, 0 - std::uint64_t{4}}) {
    SCOPED_TRACE(offset);
    expect_refused(Status::out_of_range, accesses(offset));
  }
}

TEST(Commands, AStridedAccessIsRefusedWholeIfOneBlockIsOutOfBounds) {
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  expect_refused(Status::out_of_range,
                 {whole(put(0, 16), wire::Shape{8, 2, end - 7}),
                  whole(put(8, 24), wire::Shape{8, 3, -8}),
                  whole(put(0, 24), wire::Shape{8, 3, most}),
                  whole(put(0, 24), wire::Shape{8, 3, -most - 1}), // the third wraps round to 0
                  whole(put(RigWindow::regions[0], 24), wire::Shape{8, 3, end})});
}

TEST(Commands, AWrongTypeIsMalformed) {
  using enum ElementType;
  expect_refused(Status::malformed,
                 {whole({.verb = static_cast<Verb>(200), .bytes = 8}),
                  whole(atomic(Verb::accumulate, static_cast<ElementType>(200), Op::replace, 8)),
                  whole(atomic(Verb::accumulate, uint64, static_cast<Op>(200), 8)),
                  whole(atomic(Verb::accumulate, float64, Op::bit_or, 8)),
                  whole(atomic(Verb::get_accumulate, int32, Op::minloc, 8)),
                  whole(atomic(Verb::compare_swap, complex_float64, Op::replace, 16)),
                  whole({.verb = Verb::introduce, .bytes = 16}), signal(RigWindow::signal_count)});
}

TEST(Commands, AWrongLengthIsMalformed) {
  using enum ElementType;
  expect_refused(
      Status::malformed,
      {Records{}.filler(8),
       Records{}.add(put(0, 16)).filler(8),
       Records{}.add(put(0, UINT32_MAX)),
       Records{}.add(Command{.verb = Verb::get, .flags = Command::strided, .bytes = 8}),
       whole(put(0, 0)),
       whole(put(0, 8), wire::Shape{8, 2, 8}),
       whole(put(0, 8), wire::Shape{0x80000004, 2, 8}), // 8 bytes, if multiplied in 32 bits
       whole(atomic(Verb::accumulate, uint64, Op::sum, 12)),
       whole(atomic(Verb::accumulate, uint64, Op::sum, 8), wire::Shape{4, 2, 8}),
       whole(atomic(Verb::compare_swap, uint32, Op::replace, 8)),
       whole({.verb = Verb::get, .bytes = Rig::max_message}, wire::Shape{8, 512, 0}),
       word(Verb::put_words, 0, 0),
       word(Verb::put_words, 9, 0),
       word(Verb::put_words, 33, 0),
       word(Verb::compare_swap_words, 8, 0),
       word(Verb::get_words, 33, 0),
       word(Verb::accumulate_words, 4, 0),
       whole({.verb = Verb::put_words, .bytes = 8, .offset = 8}),
       signal(0, 4),
       whole({.verb = Verb::letter, .bytes = 4}),
       whole({.verb = Verb::call, .bytes = 8})});
}

TEST(Commands, NothingBehindAMalformedOneIsApplied) {
  Rig rig;
  const Records good = whole(put(0, 8));
  EXPECT_EQ(judge(rig, whole(put(0, 0)).raw(good.bytes)), Verdict{Status::malformed});
  EXPECT_FALSE(judge(rig, good).changed);
}

TEST(Batches, AStrangersIsDroppedWithoutAReply) {
  const Bytes commands = Records{}.select(Rig::open_window).raw(whole(put(0, 8)).bytes).bytes;
  const auto expect_dropped = [](const auto& make) {
    Rig rig;
    const Bytes before = rig.open.contents();
    const Bytes message = make(rig.next_batch());
    EXPECT_TRUE(rig.deliver(message).empty());
    EXPECT_EQ(rig.open.contents(), before);
    EXPECT_EQ(rig.dropped(), 1U);
  };
  const std::vector<void (*)(wire::Header&)> faults{
      [](wire::Header& header) { header.token ^= far; },
      [](wire::Header& header) { header.token = 0; },
      [](wire::Header& header) {
        header = {header.token, header.stream + 1, 0, header.flags, 0};
      },
      [](wire::Header& header) { --header.sequence; },
      [](wire::Header& header) { header.sequence += 1 << 30; }};
  for (const auto fault : faults) {
    expect_dropped([&](wire::Header header) {
      fault(header);
      return Records{}.add(header).raw(commands).bytes;
    });
  }
  expect_dropped([](const wire::Header& header) {
    return Records{}.add(header.token).bytes; // too short
  });
  expect_dropped([&](const wire::Header& header) {
    return Records{}.add(header).raw(commands).filler(Rig::max_message).bytes; // too long
  });
}

class Replies : public testing::Test {
protected:
  Replies() { rig.ask({.to = result.data(), .bytes = 8}); }

  static Bytes entry(wire::Entry head) { return Records{}.add(head).filler(head.bytes).bytes; }

  Bytes result = Bytes(16);
  Rig rig;
};

TEST_F(Replies, AResultOfTheRightLengthLandsAndNoFurtherOne) {
  rig.deliver(rig.next_reply(), entry({.bytes = 8}));
  EXPECT_EQ(rig.stream().failure(), nullptr);
  EXPECT_EQ(result, Records{}.filler(8).add(std::uint64_t{0}).bytes);
  rig.deliver(rig.next_reply(), entry({.bytes = 8}));
  EXPECT_NE(rig.stream().failure(), nullptr);
}

TEST_F(Replies, AStrangersIsDropped) {
  wire::Header header = rig.next_reply();
  ++header.token;
  rig.deliver(header, entry({.bytes = 8}));
  EXPECT_EQ(rig.dropped(), 1U);
  EXPECT_EQ(rig.stream().failure(), nullptr);
  EXPECT_EQ(result, Bytes(16));
}

TEST_F(Replies, AMalformedOneFailsTheStream) {
  const std::vector<std::pair<Bytes, std::uint16_t>> cases{
      {entry({.bytes = 16}), 1},
      {entry({.bytes = 4}), 1},
      {Records{}.add(wire::Entry{.bytes = 8}).bytes, 1},
      {entry({.status = static_cast<Status>(200), .bytes = 8}), 1},
      {entry({.status = Status::out_of_range, .bytes = 8}), 1},
      {entry({.is_result = 0, .bytes = 8}), 1},
      {entry({.bytes = 8}), 2}}; // acknowledges a batch that was never sent
  for (const auto& [body, acknowledged] : cases) {
    Rig fresh;
    fresh.ask({.to = result.data(), .bytes = 8});
    wire::Header header = fresh.next_reply();
    header.applied = acknowledged;
    fresh.deliver(header, body);
    ASSERT_NE(fresh.stream().failure(), nullptr);
    EXPECT_EQ(fresh.stream().failure()->code, ErrorCode::peer_failed);
    EXPECT_EQ(result, Bytes(16));
  }
}

} // namespace
} // namespace farside::test
