// Signals at elements, waits for any condition, and the order of writes to all ranks.

#include "support/fixture.hpp"

namespace farside::test {
namespace {

FARSIDE_SUITE_ON_EVERY_MEMORY(AnyWord);

/// Hands a short and a long run of words to the next rank. `send` sets word 0 after them.
void hand_on(Memory memory,
             const std::function<void(const Exposed<>&, const Words&, Word round)>& send) {
  const Exposed window{memory, 1 + 100'000};
  const std::atomic_ref flag{window.mine()[0]};
  for (Word round = 1; round <= 6; ++round) {
    const Words data(round % 2 == 0 ? 100'000 : 2, round);
    send(window, data, round);
    window.wait_until([&] { return flag.load() == round; }, previous_rank());
    EXPECT_EQ(copy_of(window.mine().subspan(1, data.size())), data);
    window.fence();
  }
}

TEST_P(AnyWord, IsASignalThatFollowsItsData) {
  hand_on(GetParam(), [](const Exposed<>& window, const Words& data, Word round) {
    const Signal signal{.value = round <= 3 ? 1 : round,
                        .op = round <= 3 ? SignalOp::add : SignalOp::set,
                        .offset = window.at(next_rank()).index * sizeof(Word)};
    window.put(data, window.at(next_rank(), 1), {.signal = signal});
  });
}

TEST_P(AnyWord, IsAFlagOnceWritesAreOrdered) {
  hand_on(GetParam(), [](const Exposed<>& window, const Words& data, Word round) {
    window.order_writes();
    window.put(data, window.at(next_rank(), 1));
    window.order_writes();
    window.order_writes();
    window.accumulate(replace, round, window.at(next_rank()));
    window.send();
  });
}

TEST(WordSignals, AreCheckedBeforeAnyByteMoves) {
  const Exposed window{Memory::allocated, 2};
  for (const std::uint64_t offset : {4U, 16U}) {
    EXPECT_TRUE(throws(ErrorCode::out_of_range,
                       [&] {
                         window.put(1, {next_rank(), 0}, {.offset = offset});
                       },
                       {"signal's offset"}));
  }
  EXPECT_TRUE(throws(ErrorCode::invalid_argument,
                     [&] { window.wait_until([] { return false; }, rank_count()); }));
  window.fence();
  EXPECT_EQ(copy_of(window.mine()), Words(2));
}

} // namespace
} // namespace farside::test
