// The choice of path, as a table.

#include "window/access/plan.hpp"
#include "window/creation/card_use.hpp"

#include <gtest/gtest.h>

namespace farside::detail {
namespace {

constexpr std::size_t threshold = 16384;

struct Row {
  const char* name;
  Plan expected;
  Operation operation;
  Path path = Path::network;
  bool dynamic = false;
  CardUse card = {};
  bool has_rma = true;
  bool confirmed = false;
  Settings settings = {};
};

Operation put(std::size_t bytes) { return {.action = Action::put, .bytes = bytes}; }
Operation get(std::size_t bytes) { return {.action = Action::get, .bytes = bytes}; }
Operation atomic(Action action, std::size_t bytes, Op op = Op::sum) {
  return {.action = action, .bytes = bytes, .type = ElementType::uint32, .op = op};
}
Operation signalled(Operation operation) {
  operation.signal = Signal{};
  return operation;
}

TEST(Plan, FollowsTheTable) {
  const Layout strided = Layout::strided<std::uint64_t>(1, {{4096, 2}});
  const Layout few = Layout::strided<std::uint64_t>(1, {{16, 2}});
  const Layout rows_of_1k = Layout::strided<std::uint64_t>(128, {{100, 256}});
  const auto on_card = [](const char* name, Plan expected, const Operation& operation, CardUse card,
                          Path path = Path::network) {
    return Row{
        .name = name, .expected = expected, .operation = operation, .path = path, .card = card};
  };
  const CardUse transfers{Offload::transfers};
  const CardUse atomics{Offload::atomics};
  const CardUse declared{Offload::atomics, Atomicity::declared};
  const CardUse words{Offload::atomics, Atomicity::card_words};
  const CardUse coherent{Offload::coherent_atomics, Atomicity::coherent};
  const CardUse unserved{Offload::atomics, Atomicity::card_lock, false};
  const Operation add = atomic(Action::accumulate, 4);
  const Operation fragments{.bytes = strided.size(), .target_layout = &strided};
  const Settings native{.transfer = TransferMode::native};
  const std::vector<Row> rows{
      {"no bytes", Plan::nothing, put(0)},
      {"an update that does nothing", Plan::nothing, atomic(Action::accumulate, 4, Op::no_op)},

      {"mapped", Plan::direct, put(1 << 20), Path::direct},
      {"mapped atomic", Plan::direct, atomic(Action::get_accumulate, 4), Path::direct},
      {"own region", Plan::own_region, get(8), Path::direct, true},

      {"small put", Plan::word, put(8)},
      {"small put to a neighbour", Plan::word, put(1), Path::shm},
      {"one add", Plan::word, atomic(Action::accumulate, 4)},
      {"two adds in 8 bytes", Plan::command, atomic(Action::accumulate, 8)},
      {.name = "confirmed put", .expected = Plan::command, .operation = put(8), .confirmed = true},
      {"small get", Plan::word, get(8)},
      {"longest word", Plan::word, get(32)},
      {"one byte past a word", Plan::command, get(33)},
      {"compare-and-swap", Plan::word, atomic(Action::compare_swap, 4)},
      {"longest command", Plan::command, put(longest_command)},
      {"one byte more", Plan::commands, put(longest_command + 1)},
      {"large accumulate", Plan::commands, atomic(Action::accumulate, 1 << 20)},
      {"strided", Plan::commands, {.bytes = strided.size(), .target_layout = &strided}},

      {"below the threshold", Plan::commands, get(threshold - 1)},
      {"at the threshold", Plan::native, get(threshold)},
      {.name = "no RMA", .expected = Plan::commands, .operation = put(1 << 20), .has_rma = false},
      {"a signal's detour not earned", Plan::commands, signalled(put(8 * threshold - 1))},
      {"a signal's detour earned", Plan::native, signalled(put(8 * threshold))},
      {"a pin not earned", Plan::commands, put(8 * threshold - 1), Path::network, true},
      {"a pin earned", Plan::pinned_native, put(8 * threshold), Path::network, true},

      {.name = "forced native", .expected = Plan::native, .operation = put(1), .settings = native},
      {.name = "data that rides with its signal even so",
       .expected = Plan::word,
       .operation = signalled(put(8)),
       .settings = native},
      {.name = "forced batched",
       .expected = Plan::commands,
       .operation = put(1 << 20),
       .settings = {.transfer = TransferMode::batched}},
      {.name = "the user's threshold",
       .expected = Plan::native,
       .operation = put(100),
       .settings = {.native_threshold = 100}},

      on_card("small put", Plan::lone, put(8), transfers),
      on_card("large get", Plan::card, get(threshold), transfers),
      on_card("few blocks", Plan::lone, {.bytes = few.size(), .target_layout = &few}, transfers),
      on_card("long blocks", Plan::card, {.bytes = rows_of_1k.size(), .source_layout = &rows_of_1k},
              transfers),
      on_card("fragments", Plan::commands, fragments, transfers),
      on_card("a neighbour", Plan::word, put(8), transfers, Path::shm),
      on_card("a signal that needs the CPU", Plan::word, signalled(put(8)), transfers),
      on_card("one that does not", Plan::card, signalled(put(8)), atomics),
      on_card("undeclared", Plan::word, add, atomics),
      on_card("declared", Plan::card, add, declared),
      on_card("also when mapped", Plan::card, add, declared, Path::direct),
      on_card("but no put", Plan::direct, put(4), declared, Path::direct),
      on_card("a word", Plan::card, add, words),
      on_card("no word", Plan::staged, {.action = Action::accumulate, .bytes = 1}, words),
      on_card("coherent", Plan::lone, add, coherent),
      on_card("coherent but wide", Plan::word,
              {.action = Action::accumulate, .bytes = 16, .type = ElementType::complex_float64},
              coherent),
      on_card("coherent and mapped", Plan::direct, add, coherent, Path::direct),
      on_card("coherent in bulk", Plan::command, atomic(Action::accumulate, 8), coherent),
      on_card("unserved put", Plan::card, put(8), unserved),
      on_card("unserved neighbour", Plan::card, put(8), unserved, Path::shm),
      on_card("unserved fragments", Plan::card, fragments, unserved),
      on_card("unserved fragments to pack", Plan::staged,
              {.bytes = strided.size(), .source_layout = &strided}, unserved),
      on_card("unserved atomic", Plan::staged, add, unserved, Path::direct),
  };
  for (const Row& row : rows) {
    transport::Traits traits;
    traits.max_transfer = row.has_rma ? 1 << 30 : 0;
    traits.native_threshold = threshold;
    Transfer transfer{row.operation};
    transfer.confirmed = row.confirmed;
    EXPECT_EQ(plan(transfer, {row.path, row.dynamic, row.card, traits, row.settings}), row.expected)
        << row.name;
  }
}

TEST(Atomicity, IsWhatEveryRankCanDoAndAsksFor) {
  const auto agreed = [](CardOffer first, CardOffer second) {
    return choose_atomicity(first.with(second));
  };
  const CardOffer card{.offload = Offload::atomics};
  const CardOffer unserved{.offload = Offload::atomics, .served = 0};
  const CardOffer coherent{.offload = Offload::coherent_atomics};
  const CardOffer favoring{.offload = Offload::atomics, .favors_single_atomics = 1};
  const CardOffer declaring{.offload = Offload::atomics, .declared = 6};
  EXPECT_EQ(agreed(card, card), Atomicity::cpu);
  EXPECT_EQ(agreed(card, unserved), Atomicity::card_lock);
  EXPECT_EQ(agreed(unserved, {.offload = Offload::transfers}), Atomicity::cpu);
  EXPECT_EQ(agreed(coherent, coherent), Atomicity::coherent);
  EXPECT_EQ(agreed(coherent, card), Atomicity::cpu);
  EXPECT_EQ(agreed(coherent, {.offload = Offload::coherent_atomics, .served = 0}),
            Atomicity::card_words);
  EXPECT_EQ(agreed(favoring, favoring), Atomicity::card_words);
  EXPECT_EQ(agreed(favoring, card), Atomicity::cpu);
  EXPECT_EQ(agreed(declaring, declaring), Atomicity::declared);
  EXPECT_EQ(agreed(declaring, {.offload = Offload::transfers, .declared = 6}), Atomicity::declared);
  EXPECT_EQ(agreed(declaring, {.offload = Offload::atomics, .declared = 2}), Atomicity::cpu);
  EXPECT_EQ(agreed(declaring, {.offload = Offload::atomics, .aligned = 0, .declared = 6}),
            Atomicity::cpu);
}

TEST(Riders, IncludeNoAtomicThatIsTheCards) {
  const CardUse declared{Offload::transfers, Atomicity::declared};
  const Transfer add{atomic(Action::accumulate, 4)};
  EXPECT_TRUE(may_ride(add, {}));
  EXPECT_FALSE(may_ride(add, declared));
  EXPECT_TRUE(may_ride(Transfer{put(8)}, declared));
  EXPECT_TRUE(may_ride(add, {Offload::atomics, Atomicity::card_lock})); // that lock has no batch
}

} // namespace
} // namespace farside::detail
