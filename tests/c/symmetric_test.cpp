// From C, what symmetric programs need. tests/heap/ and tests/sync/ have the finer points.

#include "c/c_fixture.hpp"

#include <array>

namespace farside::test {
namespace {

TEST_F(CApi, GrowsAHeapOnDemandBesideTheGlobalVariables) {
  static Word variable;
  EXPECT_OK(farside_share_globals());
  auto options = sized<farside_window_options>();
  options.on_demand = options.globals = 1;
  auto* const heap = delivered<farside_heap*>(farside_heap_create, team, 4096U, &options);
  const farside_window* const memory = farside_heap_window(heap);
  auto block =
      delivered<farside_global_ptr>(farside_heap_allocate_symmetric_uninitialized, heap, 8U, 0U);
  EXPECT_OK(farside_heap_reallocate_symmetric(heap, 16, 0, &block));
  EXPECT_OK(farside_window_reserve(memory, 0, 4096));

  std::uint64_t offset = 0;
  EXPECT_TRUE(
      failed(farside_window_offset_of(memory, &offset, 8, &offset), FARSIDE_ERROR_OUT_OF_RANGE));
  EXPECT_OK(farside_window_offset_of(memory, &variable, sizeof variable, &offset));
  const Word value = 5;
  EXPECT_OK(farside_put(memory, &value, 8, word_at(next_rank(), 0)));
  EXPECT_OK(farside_order_writes(memory));
  EXPECT_OK(farside_put_signal_at(memory, &value, 8, word_at(next_rank(), 1), offset, 2,
                                  FARSIDE_SIGNAL_ADD));
  EXPECT_OK(farside_send(memory));
  const auto is_two = [](void* word) { return std::atomic_ref{*static_cast<Word*>(word)} == 2; };
  EXPECT_OK(farside_wait_until(memory, is_two, &variable, FARSIDE_ANY_RANK));
  EXPECT_OK(farside_flush_contexts(memory));
  EXPECT_OK(farside_window_allreduce(memory, team, FARSIDE_SUM, FARSIDE_UINT64, 0, 0, 2));
  EXPECT_EQ(copy_of({static_cast<Word*>(farside_global_ptr_mapped(block, memory)), 2}),
            Words(2, value * as_size(rank_count())));
  EXPECT_OK(farside_heap_free(heap));
}

TEST_F(CApi, GathersInASubsetUnlessARankVetoes) {
  EXPECT_EQ(delivered<int>(farside_team_find_lost, team), FARSIDE_NO_RANK);
  const std::array ranks{my_rank() | 1, my_rank() & ~1};
  auto* const pair = delivered<farside_team*>(farside_team_subset, team, ranks.data(), 2U, 0U);
  const std::array<std::size_t, 2> counts{2, 1};
  const std::array mine{my_rank(), my_rank()};
  std::array<int, 3> all{};
  const auto gather = [&] {
    return farside_team_allgatherv(pair, mine.data(), all.data(), counts.data(), sizeof(int));
  };
  EXPECT_OK(gather());
  EXPECT_EQ(all, (std::array{ranks[0], ranks[0], ranks[1]}));
  EXPECT_TRUE(refused(my_rank() % 2 == 0 ? gather() : farside_team_veto(pair, "no"), {": no"}));
  farside_team_release(pair);
}

} // namespace
} // namespace farside::test
