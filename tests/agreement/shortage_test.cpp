// One rank runs out of memory or descriptors within a collective call, at each place in turn.

#include "support/checks.hpp"
#include "support/replaced_new.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <fstream>

namespace farside::test {
namespace {

/// Counts the allocations of every thread down. The one that finds 0 fails.
std::atomic<long> allocations_left = -1;
/// Then all later ones do too.
std::atomic<bool> stays_exhausted = false;
std::atomic<bool> has_failed = false;

} // namespace

bool grants_allocation(const void* /*caller*/) noexcept {
  if (allocations_left-- == 0 || (stays_exhausted && has_failed)) {
    has_failed = true;
    return false;
  }
  return true;
}

namespace {

/// What the calls under test work on.
struct Scene {
  std::optional<Runtime> runtime{std::in_place, MPI_COMM_WORLD};
  Words memory = Words(8);
  Words large = Words(2000);
  std::vector<std::size_t> ones = std::vector<std::size_t>(as_size(rank_count()), 1);
  RawWindow window;
  Heap heap;
  GlobalPtr<Word> symmetric;
  std::optional<Context> context;

  [[nodiscard]] Team world() const { return runtime->world(); }
  void make_window() { window = RawWindow::allocate(world(), 64); }
  void write_to_next() {
    context = runtime->context();
    const Word word = 1;
    for (const RawView& view : {window.on(*context), RawView{window}}) {
      view.put(&word, sizeof word, {next_rank(), 0});
      view.flush(next_rank()); // a put's connection is no part of the collective call
      view.put(&word, sizeof word, {next_rank(), 8});
    }
  }
  void clear() {
    heap = {};
    window = {};
  }
};

struct Call {
  const char* name;
  void (*call)(Scene&);
  void (*prepare)(Scene&) = [](Scene&) {};
};

void make_busy_window(Scene& scene) {
  scene.make_window();
  scene.write_to_next();
}
void make_heap(Scene& scene) {
  scene.heap = Heap{scene.world(), 4096};
  scene.symmetric = scene.heap.allocate_symmetric<Word>(3);
}

const Call team_call{"team", [](Scene& s) { (void)s.runtime->team(MPI_COMM_WORLD); }};
const Call allocate_call{"allocate", [](Scene& s) { s.make_window(); }};
const Call allgather_call{"allgather", [](Scene& s) { (void)s.world().allgather(my_rank()); }};
const Call start_call{"start", [](Scene& s) { s.runtime.emplace(MPI_COMM_WORLD); },
                      [](Scene& s) { s.runtime.reset(); }};
const Call shutdown_call{"shutdown", [](Scene& s) { s.runtime->shutdown(); },
                         [](Scene& s) {
                           s.runtime.emplace(MPI_COMM_WORLD);
                           make_busy_window(s);
                         }};

const std::array everyday_calls{
    team_call,
    allocate_call,
    allgather_call,
    Call{"split", [](Scene& s) { (void)s.world().split(my_rank() % 2); }},
    Call{"split_by_numa", [](Scene& s) { (void)s.world().split_by_numa(); }},
    Call{"agree", [](Scene& s) { s.world().agree("nothing", [] {}); }},
    Call{"barrier", [](Scene& s) { s.world().barrier(); }},
    Call{"allreduce", [](Scene& s) { s.world().allreduce(sum, s.large, s.large); }},
    Call{"scan", [](Scene& s) { (void)s.world().scan(sum, 1); }},
    Call{"alltoallv", [](Scene& s) { (void)s.world().alltoallv(s.memory, s.ones); }},
    Call{"start_barrier", [](Scene& s) { s.world().start_barrier().wait(); }},
    Call{"create", [](Scene& s) { s.window = RawWindow::create(s.world(), s.memory.data(), 64); }},
    Call{"create_dynamic", [](Scene& s) { s.window = RawWindow::create_dynamic(s.world()); }},
    Call{"allocate_shared",
         [](Scene& s) {
           s.window = RawWindow::allocate_shared(s.world(), 64, {.whole_host = true});
         }},
    Call{"fence", [](Scene& s) { s.window.fence(); }, make_busy_window},
    Call{"free", [](Scene& s) { s.window.free(); }, make_busy_window},
    Call{"heap",
         [](Scene& s) {
           s.heap = Heap{s.world(), 4096};
         }},
    Call{"allocate_symmetric", [](Scene& s) { (void)s.heap.allocate_symmetric<Word>(5); },
         make_heap},
    Call{"deallocate_symmetric", [](Scene& s) { s.heap.deallocate_symmetric(s.symmetric); },
         make_heap},
};

/// Runs `call` between `begin` and `end`, which allocate nothing. Fails the test for any exception
/// but an Error.
template <class Begin, class End>
std::optional<Error> outcome_of(const Call& call, Scene& scene, Begin begin, End end) {
  call.prepare(scene);
  mpi_barrier();
  std::optional<Error> error;
  bool is_foreign = false;
  begin();
  try {
    call.call(scene);
  } catch (const Error& thrown) {
    error = thrown;
  } catch (...) {
    is_foreign = true;
  }
  end();
  EXPECT_FALSE(is_foreign) << "it threw something other than farside::Error";
  return error;
}

/// Collective. Whether all ranks have the same outcome.
bool is_agreed(const std::optional<Error>& error) {
  const std::string words =
      error ? std::to_string(static_cast<int>(error->code())) + error->what() : "";
  const auto mine = static_cast<long long>(std::hash<std::string>{}(words) >> 8);
  return mpi_sum(mpi_sum(mine) == mine * rank_count() ? 0 : 1) == 0;
}

void expect_next_call_works(Scene& scene) {
  if (scene.heap) {
    const auto offsets =
        scene.world().allgather(scene.heap.allocate_symmetric<Word>(1).address().offset);
    EXPECT_EQ(offsets, decltype(offsets)(offsets.size(), offsets.front()));
  }
  scene.clear();
  if (scene.runtime && !error_of([&] { (void)scene.world(); })) {
    EXPECT_EQ(scene.world().allgather(my_rank()), all_ranks());
  }
}

std::optional<Error> outcome_without_allocation(long number, int culprit, const Call& call,
                                                Scene& scene, bool lasts = false) {
  return outcome_of(
      call, scene,
      [&] {
        has_failed = false;
        stays_exhausted = lasts;
        allocations_left = my_rank() == culprit ? number : -1;
      },
      [] {
        allocations_left = -1;
        stays_exhausted = false;
      });
}

/// Returns how many there were.
long fail_each_allocation(const Call& call, Scene& scene, int culprit) {
  for (long number = 0;; ++number) {
    set_time_limit(60s);
    SCOPED_TRACE(testing::Message() << call.name << ", allocation " << number << " of " << culprit);
    const auto error = outcome_without_allocation(number, culprit, call, scene);
    if (!is_agreed(error)) {
      ADD_FAILURE() << (error ? error->what() : "it succeeded here");
      return number;
    }
    expect_next_call_works(scene);
    if (mpi_sum(has_failed ? 1 : 0) == 0) {
      EXPECT_FALSE(error) << error->what();
      return number;
    }
  }
}

/// Leaves the culprit 0, 1, ... free descriptors, until the call succeeds. Returns that number.
int fail_each_descriptor(const Call& call, Scene& scene, int culprit) {
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  for (int spare = 0;; ++spare) {
    set_time_limit(60s);
    SCOPED_TRACE(testing::Message() << call.name << ", " << spare << " descriptors on " << culprit);
    // Taking the free ones leaves those that are open within the limit, as poll() demands.
    std::vector<int> taken;
    const auto error = outcome_of(
        call, scene,
        [&] {
          if (my_rank() == culprit) {
            const rlimit low{256, usual.rlim_max};
            setrlimit(RLIMIT_NOFILE, &low);
            for (int file = 0; (file = dup(STDIN_FILENO)) >= 0;) {
              taken.push_back(file);
            }
            for (int count = 0; count < spare; ++count) {
              close(taken.back());
              taken.pop_back();
            }
          }
        },
        [&] {
          std::for_each(taken.begin(), taken.end(), close);
          setrlimit(RLIMIT_NOFILE, &usual);
        });
    if (!is_agreed(error)) {
      ADD_FAILURE() << (error ? error->what() : "it succeeded here");
      return spare;
    }
    expect_next_call_works(scene);
    if (!error) {
      return spare;
    }
    EXPECT_EQ(error->rank(), culprit) << error->what();
  }
}

void expect_path(const Scene& scene) {
  EXPECT_TRUE(scene.runtime->network().starts_with(expected_network()));
  EXPECT_EQ(scene.world().node_count(), expected_nodes());
}

TEST(Shortages, OfOneAllocationEndAlike) {
  Scene scene;
  expect_path(scene);
  long failures = 0;
  for (const Call& call : everyday_calls) {
    for (const int culprit : {0, last_rank()}) {
      failures += fail_each_allocation(call, scene, culprit);
    }
  }
  EXPECT_GT(failures, 100);
}

TEST(Shortages, OfDescriptorsEndAlike) {
  Scene scene;
  expect_path(scene);
  int failures = 0;
  for (const Call& call : everyday_calls) {
    for (const int culprit : {0, last_rank()}) {
      failures += fail_each_descriptor(call, scene, culprit);
    }
  }
  EXPECT_GT(failures, 0);
}

TEST(Shortages, OfDescriptorsAtTheFirstWindowEndAlike) {
  const Call first{"first window", allocate_call.call,
                   [](Scene& s) { s.runtime.emplace(MPI_COMM_WORLD); }};
  Scene scene;
  EXPECT_GT(fail_each_descriptor(first, scene, last_rank()), 0);
}

TEST(Shortages, ThatLastFailEveryRank) {
  const CapturedStderr quiet;
  for (const Call& call : {start_call, allocate_call}) {
    SCOPED_TRACE(call.name);
    Scene scene;
    const auto error = outcome_without_allocation(0, 1, call, scene, true);
    ASSERT_TRUE(error);
    // Making a team is agreed even so. Later, the rank has to leave the job.
    const bool is_told = my_rank() == 1 || !scene.runtime;
    EXPECT_EQ(error->code(), is_told ? ErrorCode::out_of_memory : ErrorCode::peer_failed);
    EXPECT_TRUE(my_rank() == 1 || error->rank() == 1) << error->what();
    mpi_barrier();
  }
}

TEST(Shortages, OfMappingsRefuseAWindowOnAllRanks) {
  const Runtime runtime{MPI_COMM_WORLD};
  runtime.world().barrier();
  std::size_t most = 0;
  std::ifstream{"/proc/sys/vm/max_map_count"} >> most;
  // Pages that differ from their neighbours are a mapping each.
  constexpr std::size_t left = 100;
  const std::size_t pages = my_rank() == 1 ? most - mappings_of("\n") - left : 1;
  const auto page = static_cast<std::size_t>(::getpagesize());
  auto* const filler = static_cast<std::byte*>(
      ::mmap(nullptr, pages * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_NE(filler, MAP_FAILED);
  for (std::size_t index = 0; index < pages; index += 2) {
    ::mprotect(filler + index * page, page, PROT_READ);
  }
  std::vector<RawWindow> windows;
  const auto fill = [&] {
    while (windows.size() != 2 * left) {
      windows.push_back(RawWindow::allocate(runtime.world(), 8));
    }
  };
  const std::optional<Error> error = error_of(fill);
  ::munmap(filler, pages * page);
  EXPECT_TRUE(all_blame(1, ErrorCode::out_of_memory, [&] { throw Error{error.value()}; },
                        {"vm.max_map_count"}));
  EXPECT_GT(windows.size(), left / 2);
  fill();
}

TEST(Restarts, EndAlikeWithoutOneAllocation) {
  const CapturedStderr quiet; // of windows that are not freed
  Scene scene;
  EXPECT_GT(fail_each_allocation(start_call, scene, 1), 0);
  EXPECT_GT(fail_each_allocation(shutdown_call, scene, 1), 0);
}

TEST(Restarts, EndAlikeWithoutDescriptors) {
  const CapturedStderr quiet;
  Scene scene;
  EXPECT_GT(fail_each_descriptor(start_call, scene, 1), 0);
  expect_path(scene);
  EXPECT_EQ(fail_each_descriptor(shutdown_call, scene, 1), 0);
}

} // namespace
} // namespace farside::test
