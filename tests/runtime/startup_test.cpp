// Starting a runtime: its settings, its failures, and what it loads. Each test starts its own.

#include "support/checks.hpp"

#include "core/faults.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <cstdlib>

namespace farside::test {
namespace {

/// Sets an environment variable while it lives.
class Variable {
public:
  Variable(const char* name, const std::string& value) : name_{name} {
    if (const char* old = std::getenv(name)) {
      old_ = old;
    }
    setenv(name, value.c_str(), 1);
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

private:
  const char* name_;
  std::optional<std::string> old_;
};

void start_and_stop() { const Runtime runtime{MPI_COMM_WORLD}; }

/// Collective. Everyone gets from and adds to everyone.
void expect_all_to_all(const Team& team) {
  Words memory(2);
  for (const auto& window : {Window<Word>::allocate(team, 2), Window<Word>::create(team, memory)}) {
    window.local()[0] = as_size(100 + team.rank());
    window.fence();
    for (int rank = 0; rank < team.size(); ++rank) {
      EXPECT_EQ(window.get({rank, 0}), as_size(100 + rank));
      window.accumulate(sum, as_size(rank + 1), {rank, 1});
    }
    window.fence();
    EXPECT_EQ(window.local()[1], as_size(team.size() * (team.rank() + 1)));
  }
}

void expect_working_runtime() {
  const Runtime runtime{MPI_COMM_WORLD};
  EXPECT_TRUE(runtime.network().starts_with(expected_network())) << runtime.network();
  expect_all_to_all(runtime.world());
}

/// Collective. Whether the kernel allows cross-memory attach here.
bool may_read_next_rank(const Team& team) {
  char byte = 0;
  const iovec mine{&byte, 1};
  const iovec theirs = team.allgather(mine)[as_size(next_rank())];
  const pid_t pid = team.allgather(getpid())[as_size(next_rank())];
  return process_vm_readv(pid, &mine, 1, &theirs, 1, 0) == 1;
}

// This one comes first, since a back end stays loaded.
TEST(OneHost, LoadsNoNetworkLibraryAndStartsNoProgressThread) {
  const auto libraries = [] { return mappings_of("libfabric") + mappings_of("libucp"); };
  const std::size_t of_mpi = libraries();
  const Runtime runtime{MPI_COMM_WORLD};
  const auto window = Window<Word>::allocate(runtime.world(), 1);
  EXPECT_FALSE(runtime.has_progress_thread());
  expect_all_to_all(runtime.world());
  EXPECT_EQ(runtime.network(), "none");
  EXPECT_EQ(libraries(), of_mpi);
  EXPECT_EQ(mappings_of("farside-ofi") + mappings_of("farside-ucx"), 0U);
}

TEST(OneHost, TakesSettingsInAnySpellingOverTheProgramsOwn) {
  const Variable cma{"FARSIDE_CMA", " Off "};
  const Variable threshold{"FARSIDE_NATIVE_THRESHOLD", my_rank() == 0 ? "64k" : "64KiB"};
  const Variable shm{"FARSIDE_SHM", my_rank() == 0 ? "YES" : "1"};
  const Runtime runtime{MPI_COMM_WORLD, {.contexts = 3, .cma = true}};
  EXPECT_FALSE(runtime.settings().cma);
  EXPECT_EQ(runtime.settings().native_threshold, 65'536U);
  EXPECT_EQ(runtime.settings().contexts, 3U);
}

TEST(OneHost, AgreesOnOneRanksBadSetting) {
  const Variable transport{"FARSIDE_TRANSPORT", my_rank() == 2 ? "pigeon" : "auto"};
  const Phrases phrases{"FARSIDE_TRANSPORT", "pigeon", "auto, ofi or ucx"};
  EXPECT_TRUE(all_blame(2, ErrorCode::invalid_setting, start_and_stop, phrases));
  const Runtime local = Runtime::local();
  EXPECT_TRUE(all_blame(
      2, ErrorCode::invalid_setting, [&] { (void)local.team(MPI_COMM_WORLD); }, phrases));
}

TEST(OneHost, RefusesRanksThatDisagree) {
  const Variable transport{"FARSIDE_TRANSPORT", my_rank() == 2 ? "ucx" : "ofi"};
  EXPECT_TRUE(all_blame(2, ErrorCode::invalid_setting, start_and_stop,
                        {"FARSIDE_TRANSPORT", "auto, ofi or ucx"}));
}

TEST(OneHost, WarnsOfAnUnknownVariableAndIsOtherwiseSilent) {
  const CapturedStderr captured;
  expect_working_runtime();
  EXPECT_EQ(captured.text(), "");
  const Variable typo{"FARSIDE_TRANSPROT", "ofi"};
  start_and_stop();
  if (my_rank() == 0) {
    EXPECT_TRUE(contains(captured.text(), {"farside warning: FARSIDE_TRANSPROT", "TRANSPORT"}));
  }
}

TEST(OneHost, ReadsTheOthersOwnMemoryByCrossMemoryAttachUnlessToldNotTo) {
  for (const bool cma : {true, false}) {
    const Runtime runtime{MPI_COMM_WORLD, {.cma = cma}};
    Words memory = pattern(my_rank(), 200'000);
    Words result(memory.size());
    const auto window = Window<Word>::create(runtime.world(), memory);
    const Stats used = traffic_of(runtime, [&] {
      window.get_async(result, {next_rank(), 0}).wait();
    });
    EXPECT_EQ(result, pattern(next_rank(), result.size()));
    EXPECT_EQ(used.cma.operations + used.shm_batched.operations, 1U);
    EXPECT_EQ(used.cma.operations, may_read_next_rank(runtime.world()) && cma ? 1U : 0U);
  }
}

TEST(OneHost, SharesOneRuntimeAmongItsReferences) {
  std::optional<Runtime> first{std::in_place, MPI_COMM_WORLD, Settings{.contexts = 5}};
  const Runtime second = Runtime::local();
  EXPECT_EQ(second.settings().contexts, 5U);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, [&] { (void)second.world(); }));
  const Team team = second.team(MPI_COMM_WORLD);
  first.reset();
  expect_all_to_all(team);
}

TEST(Startup, AgreesOnAFailureAtEveryStepOnEveryRank) {
  using enum detail::Step;
  set_time_limit(180s);
  expect_working_runtime();
  const Resources before = Resources::now();
  for (const auto step :
       {settings, start, load_backend, connect, create_segment, reserve_segment, map_segment}) {
    if (step == load_backend && expected_nodes() == 1) {
      continue; // one node loads none
    }
    for (const int culprit : all_ranks()) {
      if (my_rank() == culprit) {
        detail::inject_failure(step);
      }
      EXPECT_TRUE(all_blame(culprit, ErrorCode::system, start_and_stop,
                            {name_of(step), "injected failure"}));
    }
    EXPECT_EQ(Resources::now(), before) << "after failures in " << name_of(step);
  }
  expect_working_runtime();
}

TEST(Startup, PrintsItsCountersAndWhoServesWhenAsked) {
  const Variable stats{"FARSIDE_STATS", "on"};
  const CapturedStderr captured;
  Path path{};
  {
    const Runtime runtime{MPI_COMM_WORLD};
    const auto window = Window<Word>::allocate(runtime.world(), 1);
    path = window.path(next_rank());
    for (int round = 0; round < 3; ++round) {
      window.accumulate(sum, 1, {next_rank(), 0});
    }
  }
  EXPECT_TRUE(captured.text().starts_with("farside:"));
  const std::size_t networks = expected_nodes() == 1 ? 0 : 1;
  EXPECT_EQ(occurrences(captured.text(), "farside: "), 1U);
  EXPECT_EQ(occurrences(captured.text(), "\nfarside serving: "), networks);
  EXPECT_EQ(occurrences(captured.text(), "\n"), 1 + networks);
  EXPECT_TRUE(contains(captured.text(),
                       {path == Path::direct ? "direct_ops=3 direct_bytes=24 "
                                             : "network_batched_ops=3 network_batched_bytes=24 "}));
}

TEST(Startup, LeavesProgressToTheProgramWhenTheThreadIsOff) {
  const Runtime runtime{MPI_COMM_WORLD, {.progress_thread = false}};
  expect_all_to_all(runtime.world());
  Words memory(1);
  const auto window = Window<Word>::create(runtime.world(), memory);
  EXPECT_FALSE(runtime.has_progress_thread());
  while_waiting([&] { runtime.progress(); });
  if (my_rank() == 0) {
    window.on(runtime.context()).swap(1, {last_rank(), 0});
  }
  mpi_barrier();
  while_waiting({});
  EXPECT_EQ(memory[0], my_rank() == last_rank() ? 1U : 0U);
}

TEST(TwoNodes, WorkWhereverTheRanksArePlaced) {
  for (const std::string placement : {"0,0,0,1", "0,1,0,1"}) {
    const Variable nodes{"FARSIDE_PRETEND_NODES", placement};
    const Runtime runtime{MPI_COMM_WORLD};
    const auto window = Window<Word>::allocate(runtime.world(), 1);
    for (const int rank : all_ranks()) {
      const bool near = placement[2 * as_size(rank)] == placement[2 * as_size(my_rank())];
      EXPECT_EQ(window.path(rank), near ? Path::direct : Path::network);
    }
    expect_all_to_all(runtime.world());
  }
}

TEST(TwoNodes, StartTheNetworkOnlyForATeamThatSpansThem) {
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, my_rank() / 2, 0, &node);
  const Runtime runtime = Runtime::local();
  expect_all_to_all(runtime.team(node));
  MPI_Comm_free(&node);
  EXPECT_EQ(runtime.network(), "none");
  expect_all_to_all(runtime.team(MPI_COMM_WORLD));
  EXPECT_TRUE(runtime.network().starts_with(expected_network()));
}

TEST(TwoNodes, DoNotFallBackFromABackEndThatCannotStart) {
  const char* const usual = std::getenv("FARSIDE_INTERFACE");
  const Variable interface { "FARSIDE_INTERFACE", my_rank() == 3 ? "absent0" : usual };
  const CapturedStderr quiet;
  EXPECT_TRUE(all_blame(3, ErrorCode::transport, start_and_stop, {"absent0"}));
}

} // namespace
} // namespace farside::test
