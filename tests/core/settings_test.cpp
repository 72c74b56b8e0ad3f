#include "core/settings/environment.hpp"
#include "expect_error.hpp"

#include <farside/settings.hpp>
#include <farside/stats.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

namespace farside {
namespace {

using namespace std::chrono_literals;

class Variable {
public:
  Variable(const char* name, const char* value) : name_{name} { setenv(name, value, 1); }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { unsetenv(name_); }

private:
  const char* name_;
};

Settings with(std::string_view name, std::string_view value) {
  Settings settings;
  set(settings, name, value);
  return settings;
}

std::string shown(std::string_view name, std::string_view value) {
  const std::vector<SettingInfo> table = describe(with(name, value));
  return std::find_if(table.begin(), table.end(), [&](auto& row) { return row.name == name; })
      ->value;
}

void expect_refused(std::string_view name, std::initializer_list<const char*> values,
                    std::string_view choices) {
  for (const char* value : values) {
    SCOPED_TRACE(value);
    expect_error(ErrorCode::invalid_setting, choices, [&] { with(name, value); });
  }
}

TEST(Settings, TakeSwitchesInAnySpelling) {
  for (const char* on : {"1", "yes", " ON", "True\t"}) {
    EXPECT_TRUE(with("stats", on).stats) << on;
    EXPECT_EQ(with("yield", on).yield, Switch::on) << on;
  }
  for (const char* off : {"0", "No", " off ", "FALSE"}) {
    EXPECT_FALSE(with("shm", off).shm) << off;
    EXPECT_EQ(with("yield", off).yield, Switch::off) << off;
  }
  expect_refused("shm", {"", "2", "auto", "o n"}, "on or off");
  expect_refused("yield", {"maybe"}, "auto, on or off");
}

TEST(Settings, TakeChoicesAndListThem) {
  EXPECT_EQ(with("FARSIDE_TRANSPORT", " UCX ").transport, Transport::ucx);
  EXPECT_EQ(with("transfer", "native").transfer, TransferMode::native);
  EXPECT_EQ(with("Ofi-Mode", "two-sided").ofi_mode, OfiMode::two_sided);
  EXPECT_EQ(with("ofi_addressing", "virtual_address").ofi_addressing,
            OfiAddressing::virtual_address);
  EXPECT_EQ(shown("transport", "Automatic"), "auto");
  expect_refused("transport", {"tcp"}, "transport is \"tcp\", but must be auto, ofi or ucx");
}

TEST(Settings, TakeSizes) {
  for (const char* size : {"65536", "64k", "64KiB", " 64 kB ", "0.0625M"}) {
    EXPECT_EQ(with("native_threshold", size).native_threshold, 65536) << size;
    EXPECT_EQ(shown("native_threshold", size), "64KiB");
  }
  EXPECT_EQ(with("native_threshold", "5g").native_threshold, std::size_t{5} << 30);
  expect_refused("native_threshold",
                 {"", "k", ".", "-1", "1.2.3", "4x", "99999999999G", "99999999999999999999"},
                 "a size such as");
}

TEST(Settings, TakeTimes) {
  EXPECT_EQ(with("peer_timeout", "3").peer_timeout, 3s);
  EXPECT_EQ(with("peer_timeout", "1.5 S").peer_timeout, 1500ms);
  EXPECT_EQ(with("peer_timeout", "500ms").peer_timeout, 500ms);
  EXPECT_EQ(with("peer_timeout", "0.0001").peer_timeout, 1ms) << "must not round to off";
  EXPECT_EQ(with("peer_timeout", "Off").peer_timeout, 0ms);
  EXPECT_EQ(shown("peer_timeout", "2min"), "120s");
  expect_refused("peer_timeout", {"on", "-1s", "10 days", "9000h"}, "a time such as");
}

TEST(Settings, TakeCountsNamesAndLists) {
  EXPECT_EQ(with("contexts", " 3").contexts, 3);
  EXPECT_EQ(with("interface", " enP2s0 ").interface, "enP2s0");
  EXPECT_EQ(with("ofi_provider", "Verbs;ofi_rxm , NET").ofi_provider, "verbs;ofi_rxm,net");
  EXPECT_EQ(with("pretend_nodes", "0, 00 ,1").pretend_nodes, "0,0,1");
  expect_refused("contexts", {"0", "-2", "1,2", "4k"}, "a number from 1");
  expect_refused("ofi_provider", {"net,,tcp"}, "separated by commas");
  expect_refused("pretend_nodes", {"0", "two", "0,1,", "0,-1", "4294967296"}, "0,0,0,1");
}

TEST(Settings, ShowDefaultsThatTheyAccept) {
  for (const SettingInfo& row : describe({})) {
    EXPECT_EQ(shown(row.name, row.default_value), row.value) << row.name;
  }
}

TEST(Settings, NameTheNearestToAnUnknownOne) {
  expect_refused("transprot", {"ofi"}, "the nearest is transport");
  const Variable known{"FARSIDE_SHM", "1"};
  const Variable part{"FARSIDE_PROVIDER", "net"};
  const Variable small{"FARSIDE_stats", "1"};
  EXPECT_EQ(detail::unknown_variable_warnings(),
            (std::vector<std::string>{
                "FARSIDE_PROVIDER is not a setting and is ignored; the nearest is "
                "FARSIDE_OFI_PROVIDER",
                "FARSIDE_stats is not a setting and is ignored; the nearest is FARSIDE_STATS"}));
}

TEST(Settings, YieldToVariablesThatAreNotEmpty) {
  const Variable transport{"FARSIDE_TRANSPORT", "ucx"};
  const Variable empty{"FARSIDE_CONTEXTS", " "};
  const Settings settings = with_environment({.transport = Transport::ofi, .contexts = 2});
  EXPECT_EQ(settings.transport, Transport::ucx);
  EXPECT_EQ(settings.contexts, 2);

  const Variable bad{"FARSIDE_STATS", "loud"};
  expect_error(ErrorCode::invalid_setting, "FARSIDE_STATS is \"loud\"", [] { with_environment(); });
}

TEST(Settings, CheckAProgramsOwnValues) {
  const auto refused = [](const Settings& settings, std::string_view words) {
    expect_error(ErrorCode::invalid_setting, words, [&] { with_environment(settings); });
  };
  refused({.contexts = 0}, "the setting contexts is \"0\"");
  refused({.peer_timeout = -1s}, "the setting peer_timeout is \"-1s\"");
  refused({.pretend_nodes = "a,b"}, "the setting pretend_nodes");
  refused({.transport = static_cast<Transport>(7)}, "auto, ofi or ucx");
  EXPECT_EQ(with_environment({.ofi_provider = " NET"}).ofi_provider, "net");
}

TEST(Settings, PlaceRanksOnPretendNodes) {
  const auto nodes = [](const char* map, int ranks) {
    std::string placement;
    for (int rank = 0; rank < ranks; ++rank) {
      placement += std::to_string(pretend_node({.pretend_nodes = map}, rank, ranks));
    }
    return placement;
  };
  EXPECT_EQ(nodes("", 3), "000");
  EXPECT_EQ(nodes("2", 4), "0011");
  EXPECT_EQ(nodes("2", 5), "00011");
  EXPECT_EQ(nodes("8", 3), "012");
  EXPECT_EQ(nodes("0,1", 5), "01010");
  EXPECT_EQ(nodes("0,0,0,1", 4), "0001");
  expect_error(ErrorCode::invalid_setting, "pretend_nodes", [&] { nodes("x", 1); });
}

TEST(Stats, PrintEveryCounterByName) {
  EXPECT_EQ(to_string(Stats{{1, 2}, {3, 4}, {5, 6}, {7, 8}, {9, 10}, {11, 12}, 13, 14, 15, 16}),
            "direct_ops=1 direct_bytes=2 shm_batched_ops=3 shm_batched_bytes=4 cma_ops=5 "
            "cma_bytes=6 network_batched_ops=7 network_batched_bytes=8 network_native_ops=9 "
            "network_native_bytes=10 network_atomic_ops=11 network_atomic_bytes=12 "
            "shm_messages=13 network_messages=14 dropped_messages=15 windows=16");
}

} // namespace
} // namespace farside
