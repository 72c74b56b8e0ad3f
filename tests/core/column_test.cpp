#include "data/column.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace farside {
namespace {

using Values = std::vector<std::uint64_t>;

/// Returns the bytes that the column takes.
std::size_t expect_kept(const Values& values) {
  const Column column{values};
  EXPECT_EQ(column.size(), values.size());
  for (std::size_t index = 0; index != values.size(); ++index) {
    const auto first = std::ranges::find(values, values[index]) - values.begin();
    EXPECT_EQ(column[index], values[index]) << index;
    EXPECT_EQ(column.find(values[index]), static_cast<std::size_t>(first)) << index;
    const std::uint64_t next = values[index] + 1;
    EXPECT_EQ(column.find(next).has_value(), std::ranges::count(values, next) != 0) << index;
  }
  return column.heap_bytes();
}

TEST(Columns, KeepARunInAFewWords) {
  for (const std::int64_t step : {0, 1, 7, -1, -64}) {
    Values values;
    for (std::int64_t index = 0; index != 300; ++index) {
      values.push_back(static_cast<std::uint64_t>(100 + index * step));
    }
    EXPECT_LE(expect_kept(values), 32U) << step;
  }
  expect_kept({UINT64_MAX});
}

TEST(Columns, PackAnyNumbersIntoTheBitsOfTheirRange) {
  constexpr std::size_t count = 256;
  for (std::size_t bits = 1; bits <= 64; ++bits) {
    std::mt19937_64 random{bits};
    Values values(count);
    std::ranges::generate(values, [&] { return random() >> (64 - bits); });
    EXPECT_LE(expect_kept(values), count * bits / 8 + 16) << bits;
  }
}

} // namespace
} // namespace farside
