// Making and freeing windows of every flavour.

#include "support/fixture.hpp"

#include "core/faults.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>

namespace farside::test {
namespace {

std::size_t misalignment(std::span<std::byte> segment, std::size_t alignment) {
  return reinterpret_cast<std::uintptr_t>(segment.data()) % alignment;
}

void expect_working_window(Memory memory, const Team& team = world()) {
  const Exposed window{memory, 2, {}, team};
  for (int rank = 0; rank < team.size(); ++rank) {
    window.accumulate(sum, 1, window.at(rank));
  }
  window.put(7, window.at((team.rank() + 1) % team.size(), 1));
  window.fence();
  EXPECT_EQ(copy_of(window.mine()), (Words{as_size(team.size()), 7}));
}

FARSIDE_SUITE_ON_EVERY_MEMORY(Creation);

TEST_P(Creation, WorksOnATeamOfOne) { expect_working_window(GetParam(), world().split(my_rank())); }

TEST_P(Creation, WorksOnTeamsThatReorderTheRanks) {
  expect_working_window(GetParam(), world().split(my_rank() % 2, -my_rank()));
  expect_working_window(GetParam(), world().split(0, my_rank() % 2));
}

TEST_P(Creation, AgreesOnAFailureAtEveryStepOnEveryRank) {
  using enum detail::Step;
  for (const auto step : {arguments, size, create_segment, reserve_segment, map_segment,
                          registration, key_exchange}) {
    Resources before;
    Resources after;
    // A leak shows in every round. A connection, or a watch after a slow wait, is made once.
    ASSERT_TRUE(holds_in_some_round([&] {
      before = Resources::now();
      expect_working_window(GetParam());
      for (const int culprit : all_ranks()) {
        if (my_rank() == culprit) {
          detail::inject_failure(step);
        }
        EXPECT_TRUE(all_blame(culprit, ErrorCode::system,
                              [] { const Exposed window(GetParam(), 100'000); },
                              {name_of(step), "injected failure"}));
      }
      after = Resources::now();
      return after == before;
    })) << before
        << " became " << after << " by failures in " << name_of(step);
  }
  expect_working_window(GetParam());
}

TEST(Allocation, GivesEachRankItsOwnSizeAndUnit) {
  const auto size_on = [](int rank) { return as_size(rank) * 5003; };
  const auto window =
      RawWindow::allocate(world(), size_on(my_rank()), {.unit = as_size(my_rank() + 1)});
  EXPECT_EQ(window.flavor(), Flavor::allocated);
  EXPECT_EQ(window.common_unit(), 0U);
  EXPECT_EQ(std::count(window.local().begin(), window.local().end(), std::byte{0}),
            size_on(my_rank()));
  for (const int rank : all_ranks()) {
    EXPECT_EQ(window.size(rank), size_on(rank));
    EXPECT_EQ(window.unit(rank), as_size(rank + 1));
    EXPECT_EQ(window.shared_segment(rank).size(),
              window.path(rank) == Path::direct ? size_on(rank) : 0);
  }
  EXPECT_EQ(RawWindow::allocate(world(), 8, {.unit = 4}).common_unit(), 4U);
}

TEST(Allocation, IsZeroedWhateverWasFreedBefore) {
  for (int round = 0; round < 3; ++round) {
    const auto window = Window<Word>::allocate(world(), 600);
    EXPECT_EQ(copy_of(window.local()), Words(600));
    EXPECT_EQ(window.signal_value(0), 0U);
    window.fence();
    const Words dirt = pattern(round, 600);
    window.put(dirt, {next_rank(), 0}, {.signal = Signal{}});
    window.flush();
  }
}

TEST(Allocation, ReusesTheLastSmallFileIfNoRankOfTheNodeAsksForAnother) {
  const auto files = [] { return mappings_of("farside-window"); };
  const std::size_t before = files();
  {
    const Team node = world().split_by_node();
    Window<Word>::allocate(node, 600).free();
    EXPECT_EQ(files(), before + 1);
    auto same = Window<Word>::allocate(node, 600);
    EXPECT_EQ(files(), before + 1);
    const auto second = Window<Word>::allocate(node, 600);
    EXPECT_NE(second.local().data(), same.local().data());
    same.free();
    const auto other = Window<Word>::allocate(node, node.rank() == 0 ? 601 : 600);
    EXPECT_EQ(files(), before + 3);
    Window<Word>::allocate(node, 100'000).free();
    EXPECT_EQ(files(), before + 3);
  }
  EXPECT_EQ(files(), before);
}

TEST(Allocation, AlignsOddSizesInEveryMapping) {
  for (const std::size_t alignment : {1U, 64U, 128U, 1U << 21U}) {
    const auto window =
        RawWindow::allocate(world(), as_size(2 * my_rank() + 3), {.alignment = alignment});
    for (const int rank : all_ranks()) {
      EXPECT_EQ(misalignment(window.shared_segment(rank), std::max<std::size_t>(alignment, 64)),
                0U);
    }
  }
}

TEST(Allocation, TakesNoMemoryAtAll) {
  std::array windows{RawWindow::allocate(world(), 0), RawWindow::create(world(), nullptr, 0),
                     RawWindow::allocate_shared(world().split_by_node(), 0),
                     RawWindow::create_dynamic(world())};
  for (RawWindow& window : windows) {
    const Address end{window.team().size() - 1, 0};
    window.put(nullptr, 0, end);
    window.get(nullptr, 0, end);
    window.accumulate(Op::sum, ElementType::int32, nullptr, 0, end);
    window.get_accumulate(Op::sum, ElementType::int32, nullptr, nullptr, 0, end);
    window.issue_async({.action = Action::get, .target = end}).wait();
    window.lock(end.rank).unlock();
    window.fence();
    EXPECT_TRUE(window.local().empty());
    window.free();
  }
}

TEST(Allocation, LetsOnlyRankZeroExposeMemory) {
  Words memory(my_rank() == 0 ? 1 : 0);
  for (const auto& window :
       {Window<Word>::allocate(world(), memory.size()), Window<Word>::create(world(), memory)}) {
    window.accumulate(sum, 1, {0, 0});
    window.fence();
    EXPECT_EQ(window.load({0, 0}), as_size(rank_count()));
    EXPECT_TRUE(throws(ErrorCode::out_of_range, [&] { window.put(1, {1, 0}); }));
  }
}

TEST(Allocation, RefusesAnImpossibleSize) {
  const auto on_last = [](std::size_t count) { return my_rank() == last_rank() ? count : 1; };
  const auto petabyte = error_of([&] { (void)RawWindow::allocate(world(), on_last(1ULL << 50U)); });
  EXPECT_TRUE(all_blame(petabyte.value_or(Error{{}, ""}).rank(), ErrorCode::out_of_memory,
                        [&] { (void)RawWindow::allocate(world(), on_last(1ULL << 50U)); },
                        {"112589990"}));
  EXPECT_TRUE(all_blame(last_rank(), ErrorCode::out_of_memory, [&] {
    (void)Window<Word>::allocate(world(), on_last(std::numeric_limits<std::size_t>::max() / 4));
  }));
  expect_working_window(Memory::allocated);
}

TEST(Allocation, AgreesOnOneRanksBadArgument) {
  const bool bad = my_rank() == 1;
  EXPECT_TRUE(all_blame(
      1, ErrorCode::invalid_argument,
      [&] { (void)RawWindow::allocate(world(), 8, {.alignment = bad ? 96U : 64U}); }, {"96"}));
  EXPECT_TRUE(all_blame(1, ErrorCode::invalid_argument,
                        [&] { (void)RawWindow::create(world(), nullptr, bad ? 8 : 0); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument,
                     [&] { (void)RawWindow::allocate(world(), 8, {.signals = bad ? 3U : 4U}); },
                     {"signal"}));
  const auto precondition = [&] {
    if (bad) {
      throw Error{ErrorCode::unsupported, "not today"};
    }
  };
  EXPECT_TRUE(
      all_blame(1, ErrorCode::unsupported,
                [&] { (void)RawWindow::allocate(world(), 8, {.precondition = precondition}); },
                {"not today"}));
  expect_working_window(Memory::allocated);
}

TEST(Allocation, FreeCompletesOperationsAndEmptiesTheWindow) {
  Words memory(50'000);
  const Words source = pattern(my_rank(), memory.size());
  auto first = Window<Word>::create(world(), memory);
  auto window = std::move(first);
  window.put(source, {next_rank(), 0});
  window.free();
  EXPECT_EQ(memory, pattern(previous_rank(), memory.size()));
  EXPECT_FALSE(window);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, [&] { window.put(1, {0, 0}); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, [&] { window.flush(); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, [&] { window.fence(); }));
}

TEST(SharedWindow, PutsSegmentsOneAfterAnother) {
  const Team node = world().split_by_node();
  const auto size_on = [](int rank) { return rank % 2 == 0 ? 8U : 0U; };
  const auto window = RawWindow::allocate_shared(node, size_on(node.rank()));
  EXPECT_EQ(window.flavor(), Flavor::shared);
  std::byte* next = window.shared_segment(0).data();
  for (int rank = 0; rank < node.size(); rank += 2, next += 8) {
    EXPECT_EQ(window.shared_segment(rank).data(), next);
    EXPECT_EQ(window.shared_segment(rank).size(), 8U);
  }
}

TEST(SharedWindow, GivesAnyRankTheFirstSegmentThatIsNotEmpty) {
  const Team node = world().split_by_node();
  const int last = node.size() - 1;
  const auto window = Window<Word>::allocate_shared(node, node.rank() >= last / 2 ? 3 : 0);
  EXPECT_EQ(window.shared_segment(any_rank).data(), window.shared_segment(last / 2).data());
  EXPECT_EQ(window.shared_segment(any_rank).size(), 3U);
}

TEST(SharedWindow, AlignsSegmentsIfOneRankLetsThemPart) {
  const Team node = world().split_by_node();
  const auto window = RawWindow::allocate_shared(node, 3, {.contiguous = node.rank() != 0});
  const auto neighbour = window.shared_segment((node.rank() + 1) % node.size());
  EXPECT_EQ(misalignment(neighbour, 64), 0U);
  neighbour[2] = std::byte{9};
  window.fence();
  EXPECT_EQ(window.local()[2], std::byte{9});
}

TEST(SharedWindow, NeedsATeamOnOneNode) {
  const auto error = error_of([] { (void)RawWindow::allocate_shared(world(), 8); });
  EXPECT_EQ(error.has_value(), expected_nodes() > 1);
  EXPECT_TRUE(contains(error ? error->what() : "node", {"node"}));
}

} // namespace
} // namespace farside::test
