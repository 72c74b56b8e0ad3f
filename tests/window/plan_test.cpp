// The choice of path, as a table.

#include "window/access/plan.hpp"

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
  bool nic_atomics = false;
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
      {"small get", Plan::command, get(8)},
      {"compare-and-swap", Plan::command, atomic(Action::compare_swap, 4)},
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

      {"NIC atomic", Plan::nic_atomic, atomic(Action::accumulate, 4), Path::network, false, true},
      {"also when mapped", Plan::nic_atomic, atomic(Action::accumulate, 4), Path::direct, false,
       true},
      {"but no put", Plan::direct, put(4), Path::direct, false, true},
  };
  for (const Row& row : rows) {
    transport::Traits traits;
    traits.max_transfer = row.has_rma ? 1 << 30 : 0;
    traits.native_threshold = threshold;
    Transfer transfer{row.operation};
    transfer.confirmed = row.confirmed;
    EXPECT_EQ(plan(transfer, {row.path, row.dynamic, row.nic_atomics, traits, row.settings}),
              row.expected)
        << row.name;
  }
}

} // namespace
} // namespace farside::detail
