// Lists of locations, and single operations in bulk.

#include "support/fixture.hpp"

#include <array>
#include <complex>
#include <numeric>
#include <random>

namespace farside::test {
namespace {

FARSIDE_SUITE_ON_EVERY_MEMORY(Lists);

constexpr std::size_t slots = 97;

/// Several stretches and batches, unless each element is an operation of the slow simulated card.
std::size_t long_list() {
  return runtime().offload() == Offload::none || world().node_count() == 1 ? 20'000 : 150;
}

/// The places of `rank`'s list, which repeat.
std::vector<Location> draw(int rank, std::size_t count) {
  std::minstd_rand random{static_cast<unsigned>(rank + 1)};
  std::vector<Location> places(count);
  for (Location& place : places) {
    place = {static_cast<int>(random() % as_size(rank_count())), random() % slots};
  }
  return places;
}

template <class T>
std::vector<Location> in(const Exposed<T>& window, std::vector<Location> places) {
  for (Location& place : places) {
    place = window.at(place.rank, place.index);
  }
  return places;
}

Word value_at(Location place) { return 1000 * as_size(place.rank) + place.index; }
void fill_with_values(const Exposed<>& window) {
  Words values;
  for (std::size_t index = 0; index < slots; ++index) {
    values.push_back(value_at({my_rank(), index}));
  }
  window.fill(values);
}
Words values_at(const std::vector<Location>& places) {
  Words values;
  std::ranges::transform(places, std::back_inserter(values), value_at);
  return values;
}

/// What this rank's slots hold once every rank has added 1, 2, 3... along its list.
Words expected_sums(std::size_t count) {
  Words sums(slots);
  for (const int rank : all_ranks()) {
    for (Word value = 0; const Location place : draw(rank, count)) {
      ++value;
      sums[place.index] += place.rank == my_rank() ? value : 0;
    }
  }
  return sums;
}

TEST_P(Lists, GetFromAllRanks) {
  const Exposed window{GetParam(), slots};
  fill_with_values(window);
  for (const std::size_t count : {std::size_t{0}, std::size_t{1}, std::size_t{17}, long_list()}) {
    const auto places = draw(my_rank(), count);
    Words got(count);
    window.get(got, in(window, places));
    window.flush_local();
    EXPECT_EQ(got, values_at(places));

    Words later(count);
    window.get_async(later, in(window, places)).wait();
    EXPECT_EQ(later, got);
  }
}

TEST_P(Lists, AddToPlacesThatRepeat) {
  const Exposed window{GetParam(), slots};
  const auto list = in(window, draw(my_rank(), long_list()));
  Words values(list.size());
  std::iota(values.begin(), values.end(), 1);
  window.accumulate(sum, values, list);
  window.fence();
  EXPECT_EQ(copy_of(window.mine()), expected_sums(list.size()));

  window.fill(Words(slots));
  window.accumulate_async(sum, values, list).wait();
  world().barrier(); // no flush: the request says that it is applied
  EXPECT_EQ(copy_of(window.mine()), expected_sums(list.size()));
}

TEST_P(Lists, HandOutEachTicketOnceAndInOrder) {
  const Exposed window{GetParam(), 1};
  std::vector<Location> list;
  while (list.size() < long_list()) {
    for (const int rank : all_ranks()) {
      list.push_back(window.at(rank));
    }
  }
  Words tickets(list.size());
  window.get_accumulate(sum, 1, tickets, list);
  window.fence();
  for (std::size_t i = as_size(rank_count()); i < list.size(); ++i) {
    ASSERT_LT(tickets[i - as_size(rank_count())], tickets[i]) << i;
  }
  const auto each = static_cast<long long>(list.size());
  EXPECT_EQ(window.mine()[0], list.size());
  EXPECT_EQ(mpi_sum(static_cast<long long>(std::reduce(tickets.begin(), tickets.end()))),
            rank_count() * each * (each - 1) / 2);
}

TEST_P(Lists, CompareAndSwapHasOneWinnerForEachPlace) {
  const Exposed window{GetParam(), slots};
  std::vector<Location> list;
  for (std::size_t index = 0; index < 20; ++index) {
    for (const int rank : all_ranks()) {
      list.push_back(window.at(rank, index));
    }
  }
  const Words mine(list.size(), as_size(my_rank()) + 1);
  Words old(list.size(), 99);
  const Words zeros(list.size());
  window.compare_swap(zeros, mine, old, list);
  window.fence();
  EXPECT_EQ(mpi_sum(std::ranges::count(old, 0)), std::ssize(list));

  Words winners(list.size());
  window.compare_swap_async(zeros, mine, winners, list).wait();
  for (std::size_t i = 0; i < list.size(); ++i) {
    EXPECT_EQ(winners[i], old[i] == 0 ? mine[i] : old[i]) << i;
  }
}

template <std::size_t size> void expect_round_trip(Memory memory) {
  using Element = std::array<std::uint8_t, size>;
  const auto ranks = as_size(rank_count());
  const Exposed<Element> window{memory, 20 * ranks};
  std::vector<Location> list;
  std::vector<Element> values;
  for (std::size_t i = 0; i < 20 * ranks; ++i) {
    list.push_back(window.at(static_cast<int>(i % ranks), i / ranks * ranks + as_size(my_rank())));
    values.emplace_back();
    std::iota(values.back().begin(), values.back().end(), static_cast<std::uint8_t>(i + 1));
  }
  std::vector<Element> got(list.size());
  window.put(values, list);
  window.flush();
  window.get(got, list);
  window.flush();
  EXPECT_EQ(got, values) << size;

  window.put_async(values[3], list).wait();
  window.get_async(got, list).wait();
  EXPECT_EQ(got, std::vector(list.size(), values[3])) << size;
}

TEST_P(Lists, MoveElementsOfAnySize) {
  expect_round_trip<1>(GetParam());
  expect_round_trip<12>(GetParam());
  expect_round_trip<32>(GetParam());
  expect_round_trip<100>(GetParam());
}

/// By a list, and by one call for each element, against `combine` in plain C++.
template <class T, Op op, class Make, class Combine>
void expect_updates(OpTag<op> tag, Make make, Combine combine) {
  SCOPED_TRACE(name_of(op));
  constexpr std::size_t count = 40;
  const auto window = Window<T>::allocate(world(), 2 * count);
  std::vector<Location> list;
  std::vector<T> values;
  std::vector<T> before;
  std::vector<T> after;
  for (std::size_t i = 0; i < count; ++i) {
    list.push_back({next_rank(), i});
    values.push_back(make(i % 7));
    before.push_back(window.local()[i] = window.local()[count + i] = make(i % 5));
    after.push_back(combine(combine(before[i], values[i]), values[i]));
  }
  window.fence();
  std::vector<T> by_list(count);
  std::vector<T> singly(count);
  window.get_accumulate(tag, values, by_list, list);
  window.accumulate(tag, values, list);
  for (std::size_t i = 0; i < count; ++i) {
    window.get_accumulate(tag, {&values[i], 1}, {&singly[i], 1}, {next_rank(), count + i});
  }
  for (std::size_t i = 0; i < count; ++i) {
    window.accumulate(tag, values[i], {next_rank(), count + i});
  }
  window.fence();
  EXPECT_EQ(by_list, before);
  EXPECT_EQ(singly, before);
  EXPECT_TRUE(std::ranges::equal(window.local().first(count), after));
  EXPECT_TRUE(std::ranges::equal(window.local().last(count), after));
}

TEST(SmallOperations, TakeEveryKindOfTypeAndOperator) {
  using Pair = ValueIndex<double>;
  using Complex = std::complex<double>;
  const auto real = [](std::size_t i) { return static_cast<double>(i) - 2.5; };
  expect_updates<std::int32_t>(
      min, [](std::size_t i) { return static_cast<int>(i) - 3; },
      [](int a, int b) { return std::min(a, b); });
  expect_updates<std::uint8_t>(
      bit_or, [](std::size_t i) { return static_cast<std::uint8_t>(i); },
      std::bit_or<std::uint8_t>{});
  expect_updates<double>(sum, real, std::plus{});
  expect_updates<Complex>(
      product,
      [&](std::size_t i) {
        return Complex{real(i), 1};
      },
      std::multiplies{});
  expect_updates<Pair>(
      maxloc,
      [&](std::size_t i) {
        return Pair{real(i), static_cast<int>(i)};
      },
      [](Pair a, Pair b) { return a.value < b.value ? b : a; });
}

TEST(Batching, SharesMessagesWhateverTheKindAndTarget) {
  constexpr std::size_t count = 4000;
  const Exposed window{Memory::user, slots};
  fill_with_values(window);
  const auto places = draw(my_rank(), count);
  const Word zero = 0;
  Words fetched(count);
  Words swapped(count);
  Words listed(count);
  for (const int rank : all_ranks()) { // one at a time, so that no replies count
    if (rank == my_rank()) {
      const Stats traffic = traffic_of(runtime(), [&] {
        for (std::size_t i = 0; i < count; ++i) {
          window.get_accumulate(max, {&zero, 1}, {&fetched[i], 1}, places[i]);
        }
        for (std::size_t i = 0; i < count; ++i) {
          window.raw().start_compare_swap(ElementType::uint64, &zero, &zero, &swapped[i],
                                          {places[i].rank, 8 * places[i].index});
        }
        window.get(listed, places);
        window.flush();
      });
      const auto remote =
          std::ranges::count_if(places, [&](Location at) { return at.rank != rank; });
      EXPECT_EQ(traffic.shm_batched.operations + traffic.network_batched.operations, 3 * remote);
      EXPECT_LT(messages(traffic), count / 10);
    }
    mpi_barrier();
  }
  EXPECT_EQ(fetched, values_at(places));
  EXPECT_EQ(swapped, fetched);
  EXPECT_EQ(listed, fetched);
}

TEST(SmallOperations, LoseNothingWhileBulkWorkSwitchesTheSegmentBackAndForth) {
  constexpr std::size_t words = 8192;
  constexpr Word rounds = 12;
  constexpr Word singles = 1500;
  const Team node = world().split_by_node();
  const auto window = Window<Word>::allocate(node, words);
  const Words ones(words, 1);
  const std::vector<Location> list(words, {0, 0});
  for (Word round = 0; round < rounds; ++round) {
    round % 2 == 0 ? window.accumulate(sum, ones, {0, 0}) : window.accumulate(sum, 1, list);
    for (Word single = 0; single < singles; ++single) {
      window.accumulate(sum, 1, {0, 0});
    }
  }
  window.fence();
  if (node.rank() == 0) {
    EXPECT_EQ(window.local()[0], as_size(node.size()) * rounds / 2 * (1 + words + 2 * singles));
    EXPECT_EQ(window.local()[1], as_size(node.size()) * rounds / 2);
  }
}

TEST_P(Lists, ServeAgainOncePreparedOrRestarted) {
  const Exposed window{GetParam(), slots};
  fill_with_values(window);
  const auto places = draw(my_rank(), 100);
  const PreparedList<Word> prepared = window.prepare(in(window, places));
  EXPECT_EQ(prepared.size(), places.size());
  Words got(places.size());
  Request request = window.get_async(got, prepared);
  request.wait();
  EXPECT_EQ(got, values_at(places));
  std::ranges::fill(got, 0);
  request.restart();
  request.wait();
  EXPECT_EQ(got, values_at(places));

  std::ranges::fill(got, 0);
  window.get_accumulate(no_op, 0, got, prepared);
  window.flush();
  EXPECT_EQ(got, values_at(places));
}

TEST(SmallTeams, SortTheirListsToo) {
  for (const int size : {1, 2, 3}) {
    const Team team = world().split(my_rank() / size);
    const auto window = Window<Word>::allocate(team, slots);
    for (std::size_t index = 0; index < slots; ++index) {
      window.local()[index] = value_at({team.rank(), index});
    }
    window.fence();
    auto places = draw(my_rank(), long_list() + 1);
    for (Location& place : places) {
      place.rank %= team.size();
    }
    Words got(places.size());
    window.get(got, places);
    window.flush();
    EXPECT_EQ(got, values_at(places)) << size;
  }
}

TEST(PointerLists, ReachAHeap) {
  const Heap heap{world(), 4096};
  const auto counters = heap.allocate_symmetric<int>(3);
  std::vector<GlobalPtr<int>> list;
  for (const int rank : all_ranks()) {
    list.push_back(counters.at(rank) + 2);
  }
  heap.accumulate(sum, my_rank() + 1, list);
  heap.fence();
  std::vector<int> got(list.size());
  heap.get(got, heap.prepare(list));
  heap.flush();
  EXPECT_EQ(got, std::vector(list.size(), rank_count() * (rank_count() + 1) / 2));

  list[1] = nullptr;
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, [&] { heap.put(1, list); }, {"location 1 "}));
}

TEST(BadLists, NameThePositionAndMoveNothing) {
  const auto window = Window<Word>::allocate(world(), slots);
  const auto smaller = Window<Word>::allocate(world(), my_rank() == last_rank() ? 5 : slots);
  auto list = draw(my_rank(), 30'000);
  Words results(list.size());
  const auto expect_refusals = [&](ErrorCode code, Location bad) {
    list[29'998] = bad;
    const Phrases where{"location 29998", "list"};
    EXPECT_TRUE(throws(
        code, [&] { window.put(1, list); }, where));
    EXPECT_TRUE(throws(
        code, [&] { (void)window.accumulate_async(sum, 1, list); }, where));
    EXPECT_TRUE(throws(
        code, [&] { (void)window.prepare(list); }, where));
  };
  expect_refusals(ErrorCode::out_of_range, {0, slots});
  expect_refusals(ErrorCode::out_of_range, {0, SIZE_MAX / 8 + 1});
  expect_refusals(ErrorCode::invalid_argument, {rank_count(), 0});
  expect_refusals(ErrorCode::invalid_argument, {-1, 0});

  list = {{0, 1}, {last_rank(), 4}, {last_rank(), 5}, {0, 50}};
  EXPECT_TRUE(throws(ErrorCode::out_of_range, [&] { smaller.put(1, list); }, {"location 2,"}));
  EXPECT_TRUE(throws(ErrorCode::out_of_range, [&] { smaller.put(1, window.prepare(list)); },
                     {"location 2,"}));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, [&] { window.get(results, list); },
                     {"4 locations", "result has 30000"}));
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, [&] { window.put(Words(3), list); }, {"source has 3"}));
  window.fence();
  smaller.fence();
  EXPECT_EQ(copy_of(window.local()), Words(slots));
  EXPECT_EQ(copy_of(smaller.local()), Words(smaller.local().size()));
}

TEST(BadLists, AreRefusedByADynamicWindowsOwner) {
  const Exposed window{Memory::dynamic, slots};
  fill_with_values(window);
  std::vector list(40, window.at(next_rank(), 3));
  list[20] = {next_rank(), 1};
  Words got(list.size());
  EXPECT_TRUE(
      blames(next_rank(), ErrorCode::out_of_range, [&] { window.get_async(got, list).wait(); }));
  Words expected(list.size(), value_at({next_rank(), 3}));
  expected[20] = 0;
  EXPECT_EQ(got, expected);
}

} // namespace
} // namespace farside::test
