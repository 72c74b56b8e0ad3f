// The calls that need no runtime.

#include "c/c_fixture.hpp"

#include <array>
#include <map>

namespace farside::test {
namespace {

TEST(CErrors, AreKeptForEachThreadUntilItsNext) {
  EXPECT_TRUE(failed(farside_fail(FARSIDE_ERROR_ATTACH, "mine"), FARSIDE_ERROR_ATTACH));
  in_threads(2, [](std::size_t) {
    EXPECT_TRUE(refused(farside_put(nullptr, "", 1, farside_at(0, 0)), {"`window` is null"}));
  });
  EXPECT_OK(farside_free_memory(nullptr));
  EXPECT_STREQ(farside_error_message(), "mine");
  EXPECT_EQ(farside_error_rank(), FARSIDE_NO_RANK);
}

TEST(CElements, HaveTheValuesOfTheirNamesakes) {
#define ROW(name) \
  { name, #name }
  const std::map<farside_element_type, std::string> types{ROW(FARSIDE_INT8),
                                                          ROW(FARSIDE_UINT8),
                                                          ROW(FARSIDE_INT16),
                                                          ROW(FARSIDE_UINT16),
                                                          ROW(FARSIDE_INT32),
                                                          ROW(FARSIDE_UINT32),
                                                          ROW(FARSIDE_INT64),
                                                          ROW(FARSIDE_UINT64),
                                                          ROW(FARSIDE_BOOLEAN),
                                                          ROW(FARSIDE_FLOAT32),
                                                          ROW(FARSIDE_FLOAT64),
                                                          ROW(FARSIDE_LONG_DOUBLE),
                                                          ROW(FARSIDE_COMPLEX_FLOAT32),
                                                          ROW(FARSIDE_COMPLEX_FLOAT64),
                                                          ROW(FARSIDE_COMPLEX_LONG_DOUBLE),
                                                          ROW(FARSIDE_INT16_INT32),
                                                          ROW(FARSIDE_INT32_INT32),
                                                          ROW(FARSIDE_INT64_INT32),
                                                          ROW(FARSIDE_FLOAT32_INT32),
                                                          ROW(FARSIDE_FLOAT64_INT32),
                                                          ROW(FARSIDE_LONG_DOUBLE_INT32),
                                                          ROW(FARSIDE_FLOAT32_FLOAT32),
                                                          ROW(FARSIDE_FLOAT64_FLOAT64),
                                                          ROW(FARSIDE_INT128),
                                                          ROW(FARSIDE_FLOAT128),
                                                          ROW(FARSIDE_COMPLEX_FLOAT128)};
  const std::map<farside_op, std::string> ops{
      ROW(FARSIDE_SUM),         ROW(FARSIDE_PRODUCT),     ROW(FARSIDE_MIN),
      ROW(FARSIDE_MAX),         ROW(FARSIDE_LOGICAL_AND), ROW(FARSIDE_LOGICAL_OR),
      ROW(FARSIDE_LOGICAL_XOR), ROW(FARSIDE_BIT_AND),     ROW(FARSIDE_BIT_OR),
      ROW(FARSIDE_BIT_XOR),     ROW(FARSIDE_REPLACE),     ROW(FARSIDE_NO_OP),
      ROW(FARSIDE_MINLOC),      ROW(FARSIDE_MAXLOC)};
#undef ROW
  const std::size_t prefix = std::string_view{"FARSIDE_"}.size();
  for (const auto& [type, name] : types) {
    EXPECT_STRCASEEQ(farside_name_of_type(type), &name[prefix]);
  }
  for (const auto& [op, name] : ops) {
    EXPECT_STRCASEEQ(farside_name_of_op(op), &name[prefix]);
  }
  EXPECT_EQ(farside_size_of(FARSIDE_COMPLEX_FLOAT64), 16);
  EXPECT_EQ(farside_size_of(static_cast<farside_element_type>(256)), 0);
  EXPECT_TRUE(farside_supports(FARSIDE_FLOAT32, FARSIDE_MAX));
  EXPECT_FALSE(farside_supports(FARSIDE_FLOAT32, FARSIDE_BIT_OR));
}

TEST(CSettings, AreSetAndDescribedInText) {
  auto* settings = delivered<farside_settings*>(farside_settings_create);
  EXPECT_OK(farside_settings_set(settings, "native_threshold", "65536"));
  EXPECT_TRUE(failed(farside_settings_set(settings, "transport", "tcp"),
                     FARSIDE_ERROR_INVALID_SETTING, {"auto, ofi or ucx"}));
  EXPECT_OK(farside_settings_apply_environment(settings));

  std::map<std::string, std::string> values;
  const auto note = [](const farside_setting_info* row, void* map) {
    static_cast<decltype(values)*>(map)->emplace(row->variable, row->value);
  };
  EXPECT_OK(farside_settings_describe(settings, note, &values));
  EXPECT_EQ(values.size(), describe({}).size());
  EXPECT_EQ(values["FARSIDE_NATIVE_THRESHOLD"], "64KiB");
  EXPECT_EQ(values["FARSIDE_INTERFACE"], runtime().settings().interface);
  farside_settings_release(settings);
}

TEST(CSystem, TellsWhatCppIsTold) {
  EXPECT_EQ(farside_version(), version());
  LocalityInfo here;
  const auto copy = [](const farside_locality_info* info, void* to) {
    *static_cast<LocalityInfo*>(to) = {
        info->numa_node, info->numa_nodes, info->cores, {info->nics, info->nics + info->nic_count}};
  };
  EXPECT_OK(farside_locality(copy, &here));
  EXPECT_EQ(here.cores, locality().cores);
  EXPECT_EQ(here.nics, locality().nics);
}

TEST(CLayout, IsBuiltInEveryWayAndPacks) {
  const std::array<farside_dimension, 1> backwards{{{2, -2}}};
  const std::array<farside_block, 1> block{{{5, 2}}};
  const auto build = [](auto call, auto... arguments) {
    return delivered<farside_layout*>(call, arguments...);
  };
  farside_layout* strided = build(farside_layout_strided, 2U, 1U, backwards.data(), 1U);
  const std::array parts{build(farside_layout_shifted, strided, 8),
                         build(farside_layout_indexed, 2U, block.data(), 1U),
                         build(farside_layout_contiguous, 2U, 1U)};
  farside_layout* joined = build(farside_layout_concatenate, parts.data(), 3U);
  farside_layout* twice = build(farside_layout_repeated, joined, 2U, 14);
  farside_layout* head = build(farside_layout_first, twice, 6U);
  EXPECT_EQ(farside_layout_upper_bound(head), 12);
  EXPECT_EQ(farside_layout_lower_bound(strided), -4);
  EXPECT_TRUE(farside_layout_is_contiguous(parts[1]) && !farside_layout_is_contiguous(twice));
  for (farside_layout* done : {strided, parts[0], parts[1], parts[2], joined, head}) {
    farside_layout_release(done);
  }

  std::array<short, 14> memory{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13};
  std::array<short, 10> packed{};
  ASSERT_EQ(farside_layout_size(twice), sizeof packed);
  ASSERT_EQ(farside_layout_upper_bound(twice), sizeof memory);
  farside_layout_pack(twice, memory.data(), packed.data());
  EXPECT_EQ(packed, (std::array<short, 10>{4, 2, 5, 6, 0, 11, 9, 12, 13, 7}));
  memory = {};
  farside_layout_unpack(twice, packed.data(), memory.data());
  EXPECT_EQ(memory, (std::array<short, 14>{0, 0, 2, 0, 4, 5, 6, 7, 0, 9, 0, 11, 12, 13}));
  farside_layout_release(twice);

  EXPECT_TRUE(refused(farside_layout_contiguous(8, SIZE_MAX, &twice), {"overflow"}));
  EXPECT_EQ(twice, nullptr);
  EXPECT_TRUE(refused(farside_layout_indexed(1, nullptr, 1, &twice), {"`blocks` is null"}));
}

} // namespace
} // namespace farside::test
