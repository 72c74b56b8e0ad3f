#include "support/fixture.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

namespace farside::test {
namespace {

/// In words: none, riders, the longest rider, just past it, several parts, and a chain of pieces.
constexpr std::array<std::size_t, 7> sizes{0, 1, 100, 1024, 1025, 5003, 40'001};

/// Of `pattern` over the ranks below `end`.
Words sum_of_ranks(int end, std::size_t count) {
  Words total(count);
  for (int rank = 0; rank < end; ++rank) {
    std::ranges::transform(total, pattern(rank, count), total.begin(), std::plus{});
  }
  return total;
}

/// Calls `check` with a team of every size that this rank is in.
template <class Check> void on_every_team(Check check) {
  for (int size = 1; size <= rank_count(); ++size) {
    if (const Team team = world().split(my_rank() < size ? 0 : 1); my_rank() < size) {
      for (const std::size_t count : sizes) {
        SCOPED_TRACE(std::to_string(count) + " words in a team of " + std::to_string(size));
        check(team, count);
      }
    }
  }
}

TEST(Collectives, ReduceScanAndBroadcast) {
  on_every_team([](const Team& team, std::size_t count) {
    const Words mine = pattern(my_rank(), count);
    const Words untouched(count, 7);
    const Words all = sum_of_ranks(team.size(), count);
    const auto expect = [&](const Words& expected, auto collective) {
      Words result = untouched;
      collective(mine, result);
      EXPECT_TRUE(result == expected);
      result = mine;
      collective(result, result);
      EXPECT_TRUE(result == (&expected == &untouched ? mine : expected)) << "in place";
    };
    expect(all, [&](const Words& in, Words& out) { team.allreduce(sum, in, out); });
    expect(sum_of_ranks(my_rank() + 1, count),
           [&](const Words& in, Words& out) { team.scan(sum, in, out); });
    const Words before = sum_of_ranks(my_rank(), count);
    expect(my_rank() == 0 ? untouched : before,
           [&](const Words& in, Words& out) { team.exclusive_scan(sum, in, out); });
    for (const int root : {0, 1 % team.size(), team.size() - 1}) {
      expect(root == my_rank() ? all : untouched,
             [&](const Words& in, Words& out) { team.reduce(sum, in, out, root); });
      Words data = mine;
      team.broadcast(data, root);
      EXPECT_TRUE(data == pattern(root, count)) << "from " << root;
    }
  });
}

TEST(Collectives, SendEachRankItsBlock) {
  on_every_team([](const Team& team, std::size_t count) {
    const auto check = [&](auto size_of_block, auto exchange) {
      Words source;
      Words expected;
      std::vector<std::size_t> sent;
      std::vector<std::size_t> received;
      for (int rank = 0; rank < team.size(); ++rank) {
        const Words out =
            pattern(10 * my_rank() + rank, sent.emplace_back(size_of_block(my_rank(), rank)));
        const Words in =
            pattern(10 * rank + my_rank(), received.emplace_back(size_of_block(rank, my_rank())));
        source.insert(source.end(), out.begin(), out.end());
        expected.insert(expected.end(), in.begin(), in.end());
      }
      Words result(expected.size());
      exchange(source, sent, result, received);
      EXPECT_TRUE(result == expected);
    };
    const auto even = [count](int, int) { return count == 100 ? 30 : count / 4 + count % 4; };
    const auto uneven = [count](int from, int to) {
      return count * as_size((2 * from + to) % 3) / 4;
    };
    check(even, [&](auto& source, auto&, auto& result, auto&) { team.alltoall(source, result); });
    check(uneven, [&](auto& source, auto& sent, auto& result, auto& received) {
      team.alltoallv(source, sent, result, received);
    });
    check(uneven, [&](auto& source, auto& sent, auto& result, auto& received) {
      Received<Word> got = team.alltoallv(source, sent);
      EXPECT_EQ(got.counts, received);
      result = std::move(got.values);
    });
  });
}

TEST(Collectives, TakeSingleValuesOfAnyType) {
  const Team team = world();
  const int rank = my_rank();
  EXPECT_EQ(team.allreduce(max, -rank), 0);
  EXPECT_EQ(team.allreduce(logical_and, rank != 1), false);
  EXPECT_EQ(team.allreduce(minloc, ValueIndex<double>{rank < 2 ? 9.0 : 1.0, rank}),
            (ValueIndex<double>{1, 2}));
  EXPECT_EQ(team.reduce(product, 2.0, 1), rank == 1 ? std::ldexp(1, rank_count()) : 0);
  EXPECT_EQ(team.scan(sum, 1), rank + 1);
  EXPECT_EQ(team.exclusive_scan(sum, std::uint8_t{2}), 2 * rank);
  EXPECT_EQ(team.broadcast(Location{rank, 5}, last_rank()).rank, last_rank());
}

TEST(Collectives, GiveEveryRankTheSameBits) {
  for (const std::size_t count : sizes) {
    // Sums whose rounding depends on the order, and zeros and NaNs that max does not treat alike.
    std::vector<double> sums(count);
    std::vector<double> maxima(count);
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t turn = i + as_size(my_rank());
      sums[i] = std::ldexp(std::sin(double(turn)), static_cast<int>(turn * 17 % 50));
      maxima[i] = std::array{0.0, -0.0, std::nan("")}.at(turn % 3);
    }
    world().allreduce(sum, sums, sums);
    world().allreduce(max, maxima, maxima);
    for (const auto* result : {&sums, &maxima}) {
      const std::size_t hash = std::hash<std::string_view>{}(
          {reinterpret_cast<const char*>(result->data()), count * sizeof(double)});
      EXPECT_EQ(world().allgather(hash), std::vector(as_size(rank_count()), hash)) << count;
    }
  }
}

TEST(Collectives, CrossTheNetworkOnlyBetweenLeadersAndInLogSteps) {
  constexpr std::uint64_t calls = 10; // too few for a stream to ask for an acknowledgement twice
  const Team team = world();
  const bool leads = team.split_by_node().rank() == 0 && team.node_count() > 1;
  const Stats traffic = traffic_of(runtime(), [&] {
    for (std::uint64_t call = 0; call < calls; ++call) {
      (void)team.allreduce(sum, 1);
    }
  });
  const auto steps = static_cast<std::uint64_t>(std::bit_width(as_size(team.node_count()) - 1));
  EXPECT_GE(traffic.network_messages, leads ? calls : 0);
  EXPECT_LE(traffic.network_messages, leads ? (calls + 2) * steps + 2 : 2);
}

TEST(Collectives, FailAlikeForOneRanksBadArguments) {
  const Team team = world();
  const bool is_odd = my_rank() == last_rank();
  const auto ranks = as_size(rank_count());
  const auto refuses = [&](const Work& work, Phrases phrases) {
    const std::optional<Error> error = error_of(work);
    const int culprit = team.broadcast(error ? error->rank() : no_rank, 0);
    return all_blame(culprit, ErrorCode::invalid_argument, work, phrases);
  };
  Words small(ranks);
  Words large(5000 * ranks);
  Words other(ranks);
  EXPECT_TRUE(refuses([&] { team.allreduce(sum, small, is_odd ? large : other); }, {"the result"}));
  EXPECT_TRUE(refuses([&] { team.broadcast(is_odd ? large : small, 0); }, {"disagree", "bytes"}));
  EXPECT_TRUE(refuses([&] { team.broadcast(small, is_odd ? 1 : 0); }, {"root 1", "root 0"}));
  EXPECT_TRUE(refuses([&] { team.broadcast(small, rank_count()); }, {"no rank"}));
  EXPECT_TRUE(refuses([&] { (void)(is_odd ? team.allreduce(min, 1) : team.scan(max, 1)); },
                      {"allreduce", "min", "scan", "max"}));
  EXPECT_TRUE(refuses([&] { (void)team.allreduce(replace, 1); }, {"replace cannot reduce"}));
  EXPECT_TRUE(refuses([&] { team.alltoall(small, is_odd ? small : other); }, {"overlap"}));

  const std::vector<std::size_t> ones(ranks, 1);
  EXPECT_TRUE(
      refuses([&] { is_odd ? team.alltoall(small, other) : (void)team.alltoallv(small, ones); },
              {"disagree"}));
  std::vector<std::size_t> expected = ones;
  expected[1] = is_odd ? 0 : 1;
  EXPECT_TRUE(all_blame(last_rank(), ErrorCode::invalid_argument,
                        [&] { team.alltoallv(small, ones, other, expected); },
                        {"expects 0 elements from rank 1, which sends 1"}));
  expected[1] = is_odd ? SIZE_MAX : 1;
  EXPECT_TRUE(refuses([&] { (void)team.alltoallv(small, expected); }, {"exceed"}));
  EXPECT_EQ(team.allreduce(sum, 1), rank_count());
}

TEST(Collectives, GatherBlocksOfUnequalSizes) {
  for (const std::size_t unit : {1U, 30'000U}) {
    std::vector<std::size_t> counts;
    Words expected;
    for (const int rank : all_ranks()) {
      const Words block = pattern(rank, counts.emplace_back(as_size(rank % 3) * unit));
      expected.insert(expected.end(), block.begin(), block.end());
    }
    const Words mine = pattern(my_rank(), counts[as_size(my_rank())]);
    Words all(expected.size());
    world().allgatherv(mine, all, counts);
    EXPECT_EQ(all, expected);

    if (my_rank() == last_rank()) {
      std::swap(counts[0], counts[1]);
    }
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, [&] { world().allgatherv(mine, all, counts); },
                       {"other arguments differ"}));
  }
}

TEST(Collectives, FailEverywhereIfOneRankVetoes) {
  const auto call = [] {
    if (my_rank() == 1) {
      world().veto({ErrorCode::limit_exceeded, "it has its reasons"});
    }
    (void)world().allreduce(sum, 1);
  };
  EXPECT_TRUE(all_blame(1, ErrorCode::limit_exceeded, call, {"it has its reasons"}));
  EXPECT_EQ(world().allreduce(sum, 1), rank_count());
  EXPECT_EQ(world().find_lost(), no_rank);
}

TEST(Collectives, RunInASubsetThatTheOthersNeverHearOf) {
  const std::vector members{last_rank(), 0, 2};
  if (std::ranges::count(members, my_rank()) != 0) {
    EXPECT_EQ(world().subset(members).allgather(my_rank()), members);
  }
  for (const std::vector<int>& bad :
       {std::vector<int>{}, {next_rank()}, {my_rank(), my_rank()}, {my_rank(), rank_count()}}) {
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, [&] { (void)world().subset(bad); }));
  }
}

TEST(Collectives, AStartedBarrierEndsOnlyOnceAllHaveEntered) {
  const Team team = world();
  for (const int late : {0, last_rank()}) {
    PendingBarrier first;
    PendingBarrier second;
    if (my_rank() != late) {
      first = team.start_barrier();
      second = team.start_barrier();
      for (int test = 0; test < 200; ++test) {
        EXPECT_FALSE(first.test());
      }
    }
    EXPECT_EQ(team.allreduce(sum, 1), rank_count()); // other collectives pass it
    if (my_rank() == late) {
      first = team.start_barrier();
      second = team.start_barrier();
    }
    spin_until([&] { return second.test(); });
    EXPECT_TRUE(first.test());
    first.wait();
  }
}

} // namespace
} // namespace farside::test
