// Lists, remote functions and collectives from C. tests/irregular/ has their finer points.

#include "c/c_fixture.hpp"

#include <array>
#include <cstring>

namespace farside::test {
namespace {

TEST_F(CApi, TakesListsInEveryForm) {
  const auto own = as_size(my_rank());
  const std::array addresses{word_at(next_rank(), own), word_at(previous_rank(), own),
                             word_at(next_rank(), 7)};
  const farside_list list = farside_list_of(addresses.data(), addresses.size());
  const Words values{1, 2, 3};
  Words got(3);
  EXPECT_OK(farside_put_list(window, values.data(), sizeof(Word), list));
  EXPECT_OK(farside_flush_all(window));
  EXPECT_OK(farside_accumulate_list(window, FARSIDE_SUM, FARSIDE_UINT64, values.data(), list));

  auto* const prepared =
      delivered<farside_prepared_list*>(farside_list_prepare, window, list, sizeof(Word));
  EXPECT_OK(farside_get_accumulate_list(window, FARSIDE_PRODUCT, FARSIDE_UINT64, values.data(),
                                        got.data(), farside_list_of_prepared(prepared)));
  EXPECT_OK(farside_flush_all(window));
  EXPECT_EQ(got, (Words{2, 4, 6}));

  const Word eight = 8;
  const Word nine = 9;
  auto swaps = sized<farside_list_operation>();
  swaps.action = FARSIDE_ACTION_COMPARE_SWAP;
  swaps.type = FARSIDE_UINT64;
  swaps.one_operand = true;
  swaps.targets = farside_list_of_prepared(prepared);
  swaps.expected = &eight;
  swaps.source = &nine;
  swaps.result = got.data();
  auto request = delivered<farside_request>(farside_issue_list_async, window, &swaps,
                                            FARSIDE_COMPLETION_REMOTE);
  EXPECT_TRUE(refused(farside_get_list(window, got.data(), 4, swaps.targets), {"prepared for"}));
  farside_prepared_list_release(prepared);
  EXPECT_OK(farside_request_wait(&request));
  farside_request_release(&request);
  EXPECT_EQ(got, (Words{2, 8, 18}));

  const auto pointer = delivered<farside_global_ptr>(farside_global_ptr_make, addresses[1]);
  EXPECT_OK(
      farside_get_list(window, got.data(), sizeof(Word), farside_list_of_pointers(&pointer, 1)));
  EXPECT_OK(farside_flush_local_all(window));
  EXPECT_EQ(got[0], nine);

  swaps.targets = list;
  swaps.result = nullptr;
  EXPECT_TRUE(refused(farside_issue_list(window, &swaps), {"result"}));
  EXPECT_TRUE(refused(farside_get_list(window, got.data(), 8, farside_list_of(nullptr, 1))));
  EXPECT_TRUE(failed(farside_put_list(window, values.data(), 9, list), FARSIDE_ERROR_OUT_OF_RANGE,
                     {"location 2"}));
}

struct Chase {
  farside_window* window = nullptr;
  farside_function_id id{};
};

/// Adds the hops that are left to its element, and goes on to the next rank.
farside_status chase(const farside_site* site) {
  const auto left = *static_cast<const Word*>(site->arguments);
  if (left == 0) {
    return site->result_bytes == 0 ? FARSIDE_OK
                                   : farside_fail(FARSIDE_ERROR_UNSUPPORTED, "no hops");
  }
  Word& element = *static_cast<Word*>(site->element);
  element += left;
  if (site->result_bytes != 0) {
    std::memcpy(site->result, &site->rank, site->result_bytes);
  }
  const Chase& state = *static_cast<const Chase*>(site->state);
  const Word rest = left - 1;
  return farside_call(state.window, state.id, word_at((site->rank + 1) % rank_count(), 1),
                      sizeof(Word), &rest, sizeof rest);
}

TEST_F(CApi, CallsRemoteFunctions) {
  Chase state{.id = delivered<farside_function_id>(farside_function_register, "chase", chase)};
  auto options = sized<farside_window_options>();
  options.functions = 1;
  options.state = &state;
  ASSERT_OK(farside_window_allocate(team, 16, &options, &state.window));
  EXPECT_OK(farside_team_barrier(team));

  const farside_address next = word_at(next_rank(), 1);
  int where = no_rank;
  for (const Word hops : {Word{10}, Word{0}}) {
    auto request =
        delivered<farside_request>(farside_call_async, state.window, state.id, next, sizeof(Word),
                                   &hops, sizeof hops, &where, sizeof where);
    const farside_status status = farside_request_wait(&request);
    EXPECT_TRUE(hops != 0 ? status == FARSIDE_OK
                          : failed(status, FARSIDE_ERROR_FUNCTION_FAILED, {"no hops"}));
    farside_request_release(&request);
  }
  EXPECT_OK(farside_fence(state.window));
  EXPECT_EQ(where, next_rank());
  EXPECT_EQ(static_cast<Word*>(farside_window_local(state.window))[1], 55U);

  EXPECT_TRUE(refused(farside_call(state.window, {}, next, 8, nullptr, 0), {"register"}));
  EXPECT_OK(farside_call(state.window, {state.id.id + 2}, next, 0, nullptr, 0));
  EXPECT_TRUE(failed(farside_flush_all(state.window), FARSIDE_ERROR_FUNCTION_FAILED, {"not know"}));
  EXPECT_OK(farside_window_free(state.window));

  // Until they have all registered it, the ranks differ.
  const auto add_late = [] {
    return delivered<farside_function_id>(farside_function_register, "late", chase);
  };
  if (my_rank() == last_rank()) {
    add_late();
  }
  EXPECT_TRUE(refused(farside_window_allocate(team, 16, &options, &state.window), {"has others"}));
  add_late();
}

TEST_F(CApi, HasTheCollectives) {
  const int one = my_rank() + 1;
  const int all = rank_count() * (rank_count() + 1) / 2;
  int got = -1;
  EXPECT_OK(farside_team_exclusive_scan(team, FARSIDE_MAX, FARSIDE_INT32, &one, &got, 1));
  EXPECT_EQ(got, my_rank() == 0 ? -1 : my_rank());
  EXPECT_OK(farside_team_scan(team, FARSIDE_SUM, FARSIDE_INT32, &one, &got, 1));
  EXPECT_EQ(got, one * (one + 1) / 2);
  EXPECT_OK(farside_team_allreduce(team, FARSIDE_SUM, FARSIDE_INT32, &one, &got, 1));
  EXPECT_EQ(got, all);
  EXPECT_OK(farside_team_reduce(team, FARSIDE_MIN, FARSIDE_INT32, &one,
                                my_rank() == 2 ? &got : nullptr, 1, 2));
  EXPECT_OK(farside_team_broadcast(team, &got, sizeof got, 2));
  EXPECT_EQ(got, 1);

  const std::vector<int> source(as_size(rank_count()), my_rank());
  const std::vector<std::size_t> counts(source.size(), 1);
  std::vector<int> result(source.size());
  EXPECT_OK(farside_team_alltoall(team, source.data(), result.data(), sizeof(int)));
  EXPECT_EQ(std::exchange(result, source), all_ranks());
  EXPECT_OK(farside_team_alltoallv(team, source.data(), counts.data(), result.data(), counts.data(),
                                   sizeof(int)));
  EXPECT_EQ(result, all_ranks());

  auto* const barrier = delivered<farside_pending_barrier*>(farside_team_start_barrier, team);
  spin_until([&] { return delivered<bool>(farside_pending_barrier_test, barrier); });
  EXPECT_OK(farside_pending_barrier_finish(barrier));

  const bool is_odd = my_rank() == 1;
  EXPECT_TRUE(refused(
      farside_team_allreduce(team, FARSIDE_SUM, FARSIDE_INT32, is_odd ? nullptr : &one, &got, 1),
      {"rank 1", "null"}));
  EXPECT_TRUE(
      refused(farside_team_scan(team, FARSIDE_SUM,
                                is_odd ? farside_element_type(99) : FARSIDE_INT32, &one, &got, 1),
              {"rank 1"}));
}

} // namespace
} // namespace farside::test
