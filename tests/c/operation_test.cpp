#include "c/c_fixture.hpp"

#include <array>

namespace farside::test {
namespace {

TEST_F(CApi, PutsGetsAndOrders) {
  const Words first = pattern(my_rank(), 8);
  const Word later = 1;
  EXPECT_OK(farside_put(window, first.data(), 64, word_at(next_rank(), 0)));
  EXPECT_OK(farside_order(window, next_rank()));
  EXPECT_OK(farside_put(window, &later, 8, word_at(next_rank(), 0)));
  EXPECT_OK(farside_flush_all(window));

  Words back(2);
  EXPECT_OK(farside_get(window, &back[0], 8, word_at(next_rank(), 0)));
  EXPECT_OK(farside_flush_local(window, next_rank()));
  EXPECT_EQ(back[0], later);
  EXPECT_OK(farside_get(window, &back[1], 8, word_at(next_rank(), 7)));
  EXPECT_OK(farside_flush_local_all(window));
  EXPECT_EQ(back[1], first[7]);
}

TEST_F(CApi, AppliesAtomics) {
  const farside_address at = word_at(next_rank(), 0);
  const std::array values{1.5, 4.0};
  std::array<double, 2> old{};
  EXPECT_OK(farside_accumulate(window, FARSIDE_SUM, FARSIDE_FLOAT64, values.data(), 2, at));
  EXPECT_OK(farside_get_accumulate(window, FARSIDE_PRODUCT, FARSIDE_FLOAT64, values.data(),
                                   old.data(), 2, at));
  EXPECT_OK(farside_flush(window, at.rank));
  EXPECT_EQ(old, values);
  EXPECT_OK(farside_fetch(window, FARSIDE_REPLACE, FARSIDE_FLOAT64, &values[1], &old[0], at));
  EXPECT_EQ(old[0], 2.25);

  const Word empty = 0;
  const Word mine = as_size(my_rank()) + 1;
  Word winner = 99;
  EXPECT_OK(farside_compare_swap(window, FARSIDE_UINT64, &empty, &mine, &winner, word_at(0, 7)));
  EXPECT_EQ(mpi_sum(winner == empty ? 1 : 0), 1);
}

TEST_F(CApi, IssuesWithThreeLayoutsAndASignal) {
  const auto every = [](std::ptrdiff_t stride) {
    const farside_dimension dimension{2, stride};
    return delivered<farside_layout*>(farside_layout_strided, 8U, 1U, &dimension, 1U);
  };
  const std::array layouts{every(2), every(3), every(4)};
  const Words source{1, 0, 2};
  Words result(5, 9);
  const farside_signal_update signal{3, 1, FARSIDE_SIGNAL_ADD};
  const farside_operation operation{sizeof operation,
                                    FARSIDE_ACTION_GET_ACCUMULATE,
                                    word_at(next_rank(), 0),
                                    16,
                                    source.data(),
                                    result.data(),
                                    nullptr,
                                    FARSIDE_UINT64,
                                    FARSIDE_SUM,
                                    layouts[0],
                                    layouts[1],
                                    layouts[2],
                                    &signal};
  EXPECT_OK(farside_issue(window, &operation));
  EXPECT_OK(farside_flush_all(window));
  EXPECT_OK(farside_issue(window, &operation));
  std::for_each(layouts.begin(), layouts.end(), farside_layout_release);
  EXPECT_OK(farside_wait_signal(window, {3, 2, FARSIDE_COMPARE_EQUAL, nullptr}, nullptr));
  EXPECT_EQ(settled(4), (Words{2, 0, 0, 4}));
  EXPECT_EQ(result, (Words{1, 9, 9, 9, 2}));
}

TEST_F(CApi, RefusesBadOperations) {
  const farside_address at = word_at(next_rank(), 0);
  Word word = 1;
  EXPECT_TRUE(failed(farside_get(window, &word, 8, word_at(0, 8)), FARSIDE_ERROR_OUT_OF_RANGE));
  EXPECT_TRUE(refused(farside_put(window, nullptr, 8, at)));
  EXPECT_TRUE(refused(
      farside_accumulate(window, static_cast<farside_op>(256), FARSIDE_UINT64, &word, 1, at),
      {"256 is not a farside_op"}));
  EXPECT_NE(farside_accumulate(window, FARSIDE_BIT_OR, FARSIDE_FLOAT64, &word, 1, at), FARSIDE_OK);
  EXPECT_TRUE(refused(farside_issue(window, nullptr), {"`operation` is null"}));
  EXPECT_EQ(settled(1)[0], 0);
}

TEST_F(CApi, GivesThreadsAContextEach) {
  in_threads(2, [&](std::size_t thread) {
    auto* context = delivered<farside_context*>(farside_runtime_context, c_runtime);
    auto* view = delivered<farside_window*>(farside_window_on, window, context);
    EXPECT_OK(farside_context_progress(context, nullptr));
    farside_context_release(context); // the view keeps it
    const Word amount = thread + 1;
    EXPECT_OK(
        farside_accumulate(view, FARSIDE_SUM, FARSIDE_UINT64, &amount, 1, word_at(next_rank(), 0)));
    EXPECT_OK(farside_flush_all(view));
    EXPECT_EQ(farside_window_local(view), farside_window_local(window));
    EXPECT_TRUE(refused(farside_window_free(view), {"farside_window_on"}));
    farside_window_release(view);
  });
  EXPECT_EQ(settled(1)[0], 3);
}

} // namespace
} // namespace farside::test
