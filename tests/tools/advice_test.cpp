// What farside-info --tune suggests, given what it has measured.

#include "tools/info/advice.hpp"

#include <gtest/gtest.h>

namespace farside::info {
namespace {

using Settings = std::vector<std::string>;

/// Batches take 10 us. Native transfers take 20 us below `break_even` bytes, and 5 us from there.
std::vector<Measurement> measured(std::size_t break_even, std::size_t threshold_in_force,
                                  Offload served) {
  std::vector<Measurement> all;
  for (const Pattern& pattern : all_patterns()) {
    const double native = pattern.block_bytes() >= break_even ? 5 : 20;
    const bool is_transfer = pattern.service == Service::transfers;
    const bool batches = pattern.block_bytes() < threshold_in_force;
    all.push_back({pattern, batches ? 10 : native, native, 10, batches,
                   served >= (is_transfer ? Offload::transfers : Offload::atomics)});
  }
  return all;
}

Settings advised(const std::vector<Measurement>& measurements, Offload level) {
  Settings settings;
  for (const Advice& advice : advise(measurements, level)) {
    settings.push_back(advice.setting);
  }
  return settings;
}

TEST(Advice, FindsTheSizeFromWhichNativeTransfersWin) {
  using enum Offload;
  EXPECT_EQ(advised(measured(4096, 8, none), none), Settings{"FARSIDE_NATIVE_THRESHOLD=4096"});
  EXPECT_EQ(advised(measured(8, 65536, none), none), Settings{"FARSIDE_NATIVE_THRESHOLD=8"});
  EXPECT_EQ(advised(measured(1U << 30, 4096, none), none),
            Settings{"FARSIDE_NATIVE_THRESHOLD=2097152"});
}

TEST(Advice, LeavesAloneWhatGainsLittle) {
  std::vector<Measurement> all = measured(4096, 4096, Offload::none);
  for (Measurement& one : all) {
    one.native = std::min(one.native, 9.5);
  }
  EXPECT_EQ(advised(all, Offload::none), Settings{});
  EXPECT_EQ(best_threshold(all, Offload::none), 8);
}

TEST(Advice, JudgesACardByItsRuns) {
  std::vector<Measurement> all = measured(256, 16384, Offload::atomics);
  for (Measurement& one : all) {
    one.native = one.pattern.service == Service::transfers ? 1 : one.native;
  }
  EXPECT_EQ(advised(all, Offload::atomics), Settings{"FARSIDE_NATIVE_THRESHOLD=256"});
}

TEST(Advice, CorrectsALevelThatTheFabricDoesNotHave) {
  using enum Offload;
  EXPECT_EQ(advised(measured(8, 8, none), atomics), Settings{"FARSIDE_OFFLOAD=none"});
  EXPECT_EQ(advised(measured(8, 8, transfers), atomics), Settings{"FARSIDE_OFFLOAD=transfers"});
  EXPECT_EQ(advised(measured(8, 8, transfers), none), Settings{"FARSIDE_OFFLOAD=transfers"});
  EXPECT_EQ(advised(measured(8, 8, transfers), transfers), Settings{});
}

} // namespace
} // namespace farside::info
