// Teams, their contexts, and collectives on them and on active sets. For four PEs.

#include "shmem/fixture.hpp"

#include <algorithm>
#include <complex>
#include <numeric>

namespace farside::test {
namespace {

shmem_team_t strided(shmem_team_t parent, int start, int stride, int size) {
  shmem_team_t team = SHMEM_TEAM_WORLD;
  EXPECT_EQ(shmem_team_split_strided(parent, start, stride, size, nullptr, 0, &team), 0);
  return team;
}

std::vector<int> members_of(shmem_team_t team) {
  std::vector<int> pes;
  for (int pe = 0; pe < shmem_team_n_pes(team); ++pe) {
    pes.push_back(shmem_team_translate_pe(team, pe, SHMEM_TEAM_WORLD));
    EXPECT_EQ(shmem_team_translate_pe(SHMEM_TEAM_WORLD, pes.back(), team), pe);
  }
  return pes;
}

std::vector<int> if_among(const std::vector<int>& pes) {
  return std::ranges::count(pes, my_rank()) != 0 ? pes : std::vector<int>{};
}

TEST(Teams, SplitWithAnyStrideAndAgain) {
  shmem_team_t backwards = strided(SHMEM_TEAM_WORLD, 3, -1, 4);
  shmem_team_t odd = strided(backwards, 0, 2, 2);
  shmem_team_t single = strided(backwards, 1, 0, 1);
  EXPECT_EQ(members_of(backwards), (std::vector{3, 2, 1, 0}));
  EXPECT_EQ(members_of(odd), if_among({3, 1}));
  EXPECT_EQ(members_of(single), if_among({2}));
  EXPECT_EQ(shmem_team_my_pe(odd), (std::vector{-1, 1, -1, 0}[as_size(my_rank())]));
  EXPECT_EQ(shmem_team_translate_pe(SHMEM_TEAM_WORLD, 2, odd), -1);
  for (shmem_team_t team : {backwards, odd, single}) {
    shmem_team_destroy(team);
  }
}

TEST(Teams, SplitIntoRowsAndColumnsWithTheirConfigurations) {
  shmem_team_t row = SHMEM_TEAM_INVALID;
  shmem_team_t column = SHMEM_TEAM_INVALID;
  shmem_team_config_t config{3};
  ASSERT_EQ(shmem_team_split_2d(SHMEM_TEAM_WORLD, 3, &config, SHMEM_TEAM_NUM_CONTEXTS, &row,
                                &config, 0, &column),
            0);
  EXPECT_EQ(members_of(row), (my_rank() < 3 ? std::vector{0, 1, 2} : std::vector{3}));
  EXPECT_EQ(members_of(column), (my_rank() % 3 == 0 ? std::vector{0, 3} : std::vector{my_rank()}));
  for (const auto& [team, contexts] : {std::pair{column, 0}, {row, 3}}) {
    EXPECT_EQ(shmem_team_get_config(team, SHMEM_TEAM_NUM_CONTEXTS, &config), 0);
    EXPECT_EQ(config.num_contexts, contexts);
    shmem_team_destroy(team);
  }
}

TEST(Teams, RefuseABadSplitOnEveryPe) {
  const auto refuses = [](int start, int stride, int size, Phrases phrases) {
    const CapturedStderr errors;
    shmem_team_t team = SHMEM_TEAM_WORLD;
    EXPECT_NE(shmem_team_split_strided(SHMEM_TEAM_WORLD, start, stride, size, nullptr, 0, &team),
              0);
    EXPECT_EQ(team, SHMEM_TEAM_INVALID);
    EXPECT_TRUE(contains(errors.text(), phrases));
  };
  refuses(1, 2, 3, {"shmem_team_split_strided", "no 3 PEs from 1 with a stride of 2"});
  refuses(0, 0, 2, {"stride of 0"});
  refuses(0, INT_MAX, INT_MAX, {"a team of 4"});
  refuses(0, 1, my_rank() == 2 ? 3 : 2, {"rank 2", "another shape"});
}

TEST(Teams, NumberThePesOfTheirContextsAndTakeThoseWithThem) {
  const Block word;
  shmem_team_t backwards = strided(SHMEM_TEAM_WORLD, 3, -1, 4);
  shmem_ctx_t context = SHMEM_CTX_INVALID;
  ASSERT_EQ(shmem_team_create_ctx(backwards, 0, &context), 0);
  shmem_team_t team = SHMEM_TEAM_INVALID;
  EXPECT_EQ(shmem_ctx_get_team(context, &team), 0);
  EXPECT_EQ(team, backwards);
  EXPECT_EQ(shmem_team_ptr(backwards, word.at(), 3 - my_rank()), word.at());
  shmem_p(context, word.at(), my_rank() + 10, my_rank());
  shmem_team_destroy(backwards); // which completes that
  shmem_sync_all();
  EXPECT_EQ(word[0], 13 - my_rank());
  EXPECT_NE(shmem_team_create_ctx(SHMEM_TEAM_INVALID, 0, &context), 0);
  EXPECT_EQ(context, SHMEM_CTX_INVALID);
}

/// What that PE of a team gives to a collective.
long given(int pe, std::size_t index) { return 1000L * pe + static_cast<long>(index % 997); }

template <class Value> Longs generated(std::size_t count, Value value) {
  Longs values(count);
  for (std::size_t index = 0; index < count; ++index) {
    values[index] = value(index);
  }
  return values;
}

TEST(Collectives, MoveAndCombineLittleAndMuchInATeam) {
  shmem_team_t team = strided(SHMEM_TEAM_WORLD, 3, -1, 3);
  const int own = shmem_team_my_pe(team);
  for (const std::size_t n : {1U, 7U, 20'001U}) {
    const Block source{6 * n};
    const Block dest{9 * n};
    if (team == SHMEM_TEAM_INVALID) {
      continue;
    }
    const auto check = [&](int status, std::size_t count, auto value) {
      EXPECT_EQ(status, 0);
      EXPECT_EQ(Longs(dest.at(), dest.at(count)), generated(count, value)) << n;
    };
    const auto pe_of = [n](std::size_t index) { return static_cast<int>(index / n); };
    const std::size_t mine = as_size(own) * n;
    std::ranges::copy(generated(6 * n, [&](auto i) { return given(own, i); }), source.at());

    check(shmem_broadcast(team, dest.at(), source.at(), n, 1), n,
          [](auto i) { return given(1, i); });
    check(shmem_fcollect(team, dest.at(), source.at(), n), 3 * n,
          [&](auto i) { return given(pe_of(i), i % n); });
    check(shmem_collect(team, dest.at(), source.at(), mine), 3 * n,
          [&](auto i) { return i < n ? given(1, i) : given(2, i - n); });
    check(shmem_alltoall(team, dest.at(), source.at(), n), 3 * n,
          [&](auto i) { return given(pe_of(i), mine + i % n); });
    check(shmem_alltoalls(team, dest.at(), source.at(), 1, 2, n), 3 * n,
          [&](auto i) { return given(pe_of(i), 2 * (mine + i % n)); });
    check(shmem_max_reduce(team, dest.at(), source.at(), n), n, [](auto i) { return given(2, i); });
    check(shmem_sum_reduce(team, dest.at(), dest.at(), n), n,
          [](auto i) { return 3 * given(2, i); });
    const auto sum_below = [](int end) {
      return [end](auto i) { return end * given(0, i) + 500L * end * (end - 1); };
    };
    check(shmem_sum_inscan(team, dest.at(), source.at(), n), n, sum_below(own + 1));
    check(shmem_sum_exscan(team, dest.at(), source.at(), n), n, sum_below(own));
    EXPECT_EQ(shmem_sync(team), 0);
  }
  shmem_team_destroy(team);
}

TEST(Collectives, ABarrierCompletesEveryContext) {
  const Block word;
  shmem_ctx_t context = SHMEM_CTX_INVALID;
  ASSERT_EQ(shmem_ctx_create(SHMEM_CTX_SERIALIZED, &context), 0);
  for (long round = 1; round <= 10; ++round) {
    shmem_p(context, word.at(), round, next_rank());
    shmem_barrier_all();
    EXPECT_EQ(word[0], round);
    shmem_sync_all();
  }
  shmem_ctx_destroy(context);
}

TEST(Collectives, ReduceEachKindOfType) {
  static unsigned char bits;
  static signed char least;
  static long double sum;
  static std::complex<double> turn;
  bits = static_cast<unsigned char>(0x81U >> my_rank());
  least = static_cast<signed char>(1 - my_rank());
  sum = 0.5L * my_rank();
  turn = {0, my_rank() + 1.0};
  __extension__ auto* const complex = reinterpret_cast<double _Complex*>(&turn);
  EXPECT_EQ(shmem_xor_reduce(SHMEM_TEAM_WORLD, &bits, &bits, 1), 0);
  EXPECT_EQ(shmem_min_reduce(SHMEM_TEAM_WORLD, &least, &least, 1), 0);
  EXPECT_EQ(shmem_sum_reduce(SHMEM_TEAM_WORLD, &sum, &sum, 1), 0);
  EXPECT_EQ(shmem_prod_reduce(SHMEM_TEAM_WORLD, complex, complex, 1), 0);
  EXPECT_EQ(std::tuple(bits, least, sum, turn), std::tuple(0xf1, -2, 3.0L, 24.0));
}

TEST(Collectives, FailOnEveryPeForOnesBadAddress) {
  const Block words{8};
  std::array<long, 8> local{};
  long* const dest = my_rank() == 2 ? local.data() : words.at();
  const CapturedStderr errors;
  EXPECT_NE(shmem_sum_reduce(SHMEM_TEAM_WORLD, dest, words.at(4), 1), 0);
  EXPECT_NE(shmem_broadcast(SHMEM_TEAM_WORLD, dest, words.at(4), 1, 0), 0);
  EXPECT_NE(shmem_collect(SHMEM_TEAM_WORLD, dest, words.at(4), 1), 0);
  EXPECT_NE(shmem_alltoalls(SHMEM_TEAM_WORLD, dest, words.at(4), 1, 1, 1), 0);
  EXPECT_EQ(occurrences(errors.text(), "is not symmetric"), 4U);
  EXPECT_TRUE(contains(errors.text(), {"shmem_long_sum_reduce on PE", "rank 2"}));
  EXPECT_NE(shmem_broadcast(SHMEM_TEAM_WORLD, words.at(), words.at(4), 1, 4), 0);
  EXPECT_NE(shmem_team_sync(SHMEM_TEAM_INVALID), 0);
  EXPECT_EQ(shmem_sum_reduce(SHMEM_TEAM_WORLD, words.at(), words.at(4), 1), 0);
}

TEST(ActiveSets, NeedNoCallByTheOthersAndLeaveTheRootsDestinationAlone) {
  static std::array<long, SHMEM_SYNC_SIZE> sync{SHMEM_SYNC_VALUE};
  const Block source{2};
  const Block dest{4};
  const Block work{SHMEM_REDUCE_MIN_WRKDATA_SIZE + 1};
  source[0] = source[1] = my_rank();
  if (my_rank() % 2 == 1) {
    shmem_broadcast64(dest.at(), source.at(), 1, 1, 1, 1, 2, sync.data());
    EXPECT_EQ(dest[0], my_rank() == 1 ? 3 : 0);
    shmem_long_sum_to_all(dest.at(), source.at(), 1, 1, 1, 2, work.at(), sync.data());
    shmem_alltoall64(dest.at(1), source.at(), 1, 1, 1, 2, sync.data());
    shmem_p(dest.at(3), 9, 4 - my_rank());
    shmem_barrier(1, 1, 2, sync.data());
    EXPECT_EQ(dest.copy(), (Longs{4, 1, 3, 9}));
  }
  if (my_rank() != 0) { // a set that overlaps the first
    shmem_fcollect64(dest.at(), source.at(), 1, 1, 0, 3, sync.data());
    EXPECT_EQ(Longs(dest.at(), dest.at(3)), (Longs{1, 2, 3}));
  }
  EXPECT_EQ(sync[0], SHMEM_SYNC_VALUE);
}

TEST(ActiveSets, ServeThreadsAtOnceThatHaveTheirOwnWorkArrays) {
  const Block syncs{2 * std::size_t{SHMEM_SYNC_SIZE}};
  const Block values{4};
  in_threads(2, [&](std::size_t thread) {
    for (long round = 0; round < 10; ++round) {
      values[thread] = round + 100 * static_cast<long>(thread);
      shmem_long_sum_to_all(values.at(thread), values.at(thread), 1, 0, 0, 4, values.at(2 + thread),
                            syncs.at(thread * SHMEM_SYNC_SIZE));
      EXPECT_EQ(values[thread], 4 * (round + 100 * static_cast<long>(thread)));
    }
  });
}

} // namespace
} // namespace farside::test
