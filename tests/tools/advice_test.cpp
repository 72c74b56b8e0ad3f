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
    const double native = pattern.bytes() >= break_even ? 5 : 20;
    const bool is_transfer = pattern.service == Service::transfers;
    all.push_back({pattern, pattern.bytes() >= threshold_in_force ? native : 10, native, 10,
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
  EXPECT_EQ(advised(measured(1U << 30, 4096, none), none), Settings{"FARSIDE_TRANSFER=batched"});
}

TEST(Advice, LeavesAloneWhatGainsLittle) {
  std::vector<Measurement> all = measured(4096, 4096, Offload::atomics);
  for (Measurement& one : all) {
    one.as_set *= 1.05;
  }
  EXPECT_EQ(advised(all, Offload::atomics), Settings{});
  EXPECT_EQ(best_threshold(all), 4096);
}

TEST(Advice, SaysWhenAThresholdCostsIndependenceOfTheTarget) {
  const auto advice = advise(measured(4096, 8, Offload::atomics), Offload::atomics);
  ASSERT_EQ(advice.size(), 1);
  EXPECT_NE(advice[0].reason.find("target's CPU"), std::string::npos);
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
