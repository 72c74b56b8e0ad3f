// Random programs under random faults.

#include "trial.hpp"

#include <gtest/gtest.h>

namespace farside::simulation {
namespace {

class Seeds : public testing::TestWithParam<int> {};

TEST_P(Seeds, EndInTheRightValuesOrAnError) {
  constexpr int count = 350;
  Record all;
  for (int seed = GetParam() * count; seed != (GetParam() + 1) * count; ++seed) {
    std::string log;
    const std::optional<Record> record = run_trial(static_cast<std::uint64_t>(seed), log);
    EXPECT_TRUE(record) << "simulate faults " << seed << " 1\n" << log;
    all += record.value_or(Record{});
  }
  EXPECT_GT(all.values_checked, 10 * count);
  for (const int runs : {all.deaths, all.resets, all.stops, all.desertions, all.revocations,
                         all.large_team, all.card}) {
    EXPECT_GT(runs, count / 20);
  }
}

INSTANTIATE_TEST_SUITE_P(, Seeds, testing::Values(0, 1));

TEST(Trials, ReplayExactly) {
  std::uint64_t last = 0;
  for (std::uint64_t seed = 0; seed != 10; ++seed) {
    std::string log;
    std::string log_again;
    const std::uint64_t history = run_trial(seed, log).value().history;
    EXPECT_EQ(run_trial(seed, log_again).value().history, history);
    EXPECT_EQ(log_again, log);
    EXPECT_NE(std::exchange(last, history), history);
  }
}

std::string first_verdict_under(Sabotage sabotage) {
  std::string log;
  for (std::uint64_t seed = 0; seed != 100; ++seed) {
    if (!run_trial(seed, log, sabotage)) {
      return log.substr(log.rfind("VERDICT"));
    }
  }
  return "none";
}

TEST(Trials, NoticeAWrongValueAndAHang) {
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "a wrong value",
                      first_verdict_under(Sabotage::spoilt_writes));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "a hang",
                      first_verdict_under(Sabotage::unreported_deaths));
}

} // namespace
} // namespace farside::simulation
