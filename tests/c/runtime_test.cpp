#include "c/c_fixture.hpp"

#include <array>
#include <set>

namespace farside::test {
namespace {

TEST_F(CApi, SharesTheRuntimeOfCpp) {
  std::array<char, 512> text{};
  EXPECT_OK(farside_runtime_network(c_runtime, text.data(), text.size(), nullptr));
  EXPECT_TRUE(std::string_view{text.data()}.starts_with(expected_network())) << text.data();
  std::size_t needed = 0;
  EXPECT_TRUE(
      refused(farside_runtime_network(c_runtime, text.data(), 2, &needed), {"has 2 bytes"}));
  EXPECT_EQ(needed, std::string_view{text.data()}.size() + 1);
  EXPECT_EQ(delivered<bool>(farside_runtime_has_progress_thread, c_runtime),
            runtime().has_progress_thread());
  const auto level = delivered<farside_offload>(farside_runtime_offload, c_runtime);
  EXPECT_EQ(static_cast<Offload>(level), runtime().offload());
  EXPECT_TRUE(expected_network() != "ofi:card" || level >= FARSIDE_OFFLOAD_TRANSFERS);
  EXPECT_TRUE(expected_network() != "none" || level == FARSIDE_OFFLOAD_NONE);
  EXPECT_OK(farside_runtime_progress(c_runtime, nullptr));

  auto* settings = delivered<farside_settings*>(farside_runtime_settings, c_runtime);
  auto* second = delivered<farside_runtime*>(farside_runtime_start_on, MPI_COMM_WORLD, settings);
  auto* everyone = delivered<farside_team*>(farside_runtime_world, second);
  EXPECT_EQ(farside_team_rank(everyone), my_rank());
  EXPECT_EQ(farside_team_size(everyone), rank_count());
  EXPECT_EQ(farside_team_node_count(everyone), expected_nodes());
  farside_team_release(everyone);
  farside_settings_release(settings);
  EXPECT_OK(farside_runtime_shutdown(second));
}

TEST_F(CApi, ProbesTheBackEndsThatCppFinds) {
  std::multiset<std::string> rows;
  const auto note = [](const farside_backend_info* info, void* set) {
    static_cast<decltype(rows)*>(set)->insert(std::string{info->backend} + info->provider);
  };
  auto* settings = delivered<farside_settings*>(farside_runtime_settings, c_runtime);
  EXPECT_OK(farside_probe_backends(settings, note, &rows));
  farside_settings_release(settings);
  EXPECT_EQ(rows.count("ofi"), 1);
  EXPECT_EQ(rows.count("ucx"), 1);
}

TEST_F(CApi, FillsAsMuchOfTheStatsAsTheCallerKnows) {
  auto stats = sized<farside_stats>();
  EXPECT_OK(farside_runtime_stats(c_runtime, &stats));
  EXPECT_EQ(stats.windows, runtime().stats().windows);

  stats.struct_size = offsetof(farside_stats, windows);
  stats.windows = 12345;
  EXPECT_OK(farside_runtime_stats(c_runtime, &stats));
  EXPECT_EQ(stats.windows, 12345);

  std::array<char, 512> text{};
  stats.cma = {7, 8};
  EXPECT_OK(farside_stats_to_string(&stats, text.data(), text.size(), nullptr));
  EXPECT_TRUE(contains(text.data(), {" cma_ops=7 cma_bytes=8 ", " windows=0"}));
}

TEST_F(CApi, CallsTheIdleHookInASlowWait) {
  // Only the hook sends the signal that ends the wait.
  const auto signal_self = [](void* handle) {
    farside_signal(static_cast<farside_window*>(handle), my_rank(), {0, 1, FARSIDE_SIGNAL_SET});
  };
  EXPECT_OK(farside_runtime_set_idle_hook(c_runtime, signal_self, window));
  EXPECT_OK(farside_wait_signal(window, {0, 1, FARSIDE_COMPARE_EQUAL, nullptr}, nullptr));
  EXPECT_OK(farside_runtime_set_idle_hook(c_runtime, nullptr, nullptr));
}

TEST_F(CApi, SplitsAndGathers) {
  auto* half = delivered<farside_team*>(farside_team_split, team, my_rank() % 2, -my_rank());
  const int mine = my_rank();
  std::array<int, 2> all{};
  ASSERT_EQ(farside_team_size(half), 2);
  EXPECT_OK(farside_team_allgather(half, &mine, sizeof mine, all.data()));
  EXPECT_EQ(all, (std::array{mine % 2 + 2, mine % 2}));
  EXPECT_OK(farside_team_barrier(half));
  farside_team_release(half);

  auto* node = delivered<farside_team*>(farside_team_split_by_node, team);
  auto* numa = delivered<farside_team*>(farside_team_split_by_numa, team);
  EXPECT_EQ(farside_team_size(node), rank_count() / expected_nodes());
  EXPECT_EQ(farside_team_size(numa), world().split_by_numa().size());
  EXPECT_EQ(delivered<int>(farside_team_node_of, team, last_rank()), expected_nodes() - 1);
  farside_team_release(node);
  farside_team_release(numa);
}

TEST_F(CApi, AgreesOnAStepThatFails) {
  const auto says_why = [](void*) {
    return my_rank() == 1 ? farside_fail(FARSIDE_ERROR_UNSUPPORTED, "no input") : FARSIDE_OK;
  };
  EXPECT_TRUE(failed(farside_team_agree(team, "reading", says_why, nullptr),
                     FARSIDE_ERROR_UNSUPPORTED, {"rank 1", "reading", "no input"}));
  EXPECT_EQ(farside_error_rank(), 1);

  const auto silent = [](void*) { return FARSIDE_ERROR_UNSUPPORTED; };
  EXPECT_TRUE(failed(farside_team_agree(team, "reading", silent, nullptr),
                     FARSIDE_ERROR_UNSUPPORTED, {"step returned 5"}));
}

TEST_F(CApi, AllocatesFromAHeapThroughPointersThatCppShares) {
  auto* heap = delivered<farside_heap*>(farside_heap_create, team, 256U, nullptr);
  const farside_window* on = farside_heap_window(heap);
  const auto slot = delivered<farside_global_ptr>(farside_heap_allocate_symmetric, heap, 8U, 0U);
  const auto mine = delivered<farside_global_ptr>(farside_heap_allocate, heap, 16U, 0U);
  EXPECT_EQ(delivered<std::size_t>(farside_heap_available, heap), 232);
  static_cast<Word*>(farside_global_ptr_mapped(mine, on))[1] = as_size(my_rank());
  EXPECT_OK(farside_put(on, &mine, sizeof mine,
                        farside_global_ptr_address(farside_global_ptr_at(slot, next_rank()))));
  EXPECT_OK(farside_fence(on));

  const auto theirs = *static_cast<farside_global_ptr*>(farside_global_ptr_mapped(slot, on));
  const farside_address second = farside_global_ptr_address(farside_global_ptr_add(theirs, 8));
  EXPECT_EQ(delivered<farside_global_ptr>(farside_global_ptr_make, second).bits,
            std::bit_cast<Word>(std::bit_cast<GlobalPtr<Word>>(theirs) + 1));
  Word value = 99;
  EXPECT_OK(farside_fetch(on, FARSIDE_NO_OP, FARSIDE_UINT64, nullptr, &value, second));
  EXPECT_EQ(value, previous_rank());

  farside_global_ptr none{};
  EXPECT_TRUE(failed(farside_heap_allocate(heap, 300, 0, &none), FARSIDE_ERROR_OUT_OF_MEMORY));
  EXPECT_OK(farside_heap_deallocate_symmetric(heap, slot));
  EXPECT_OK(farside_heap_deallocate(heap, mine));
  EXPECT_EQ(delivered<std::size_t>(farside_heap_available, heap), 256);
  EXPECT_OK(farside_heap_free(heap));
}

TEST_F(CApi, GivesAWindowToAHeap) {
  auto* dynamic = delivered<farside_window*>(farside_window_create_dynamic, team, nullptr);
  farside_heap* heap = nullptr;
  EXPECT_TRUE(refused(farside_heap_adopt(dynamic, &heap), {"dynamic"}));
  EXPECT_OK(farside_window_free(dynamic));

  auto* given = delivered<farside_window*>(farside_window_allocate, team, 40U, nullptr);
  ASSERT_OK(farside_heap_adopt(given, &heap));
  EXPECT_EQ(farside_heap_window(heap), given);
  EXPECT_EQ(delivered<std::size_t>(farside_window_size, given, 0), 40);
  EXPECT_TRUE(refused(farside_window_free(given), {"belongs to a heap"}));
  EXPECT_OK(farside_heap_free(heap));
}

} // namespace
} // namespace farside::test
