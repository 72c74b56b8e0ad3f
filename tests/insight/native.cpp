// Programs of three ranks for jobs.sh, most of them wrong or slow on purpose. Each argument names a
// scene. mpi.c and shmem.c have the same scenes, and docs/diagnosing.md shows some.

#include <farside/farside.hpp>

#include <sys/resource.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <thread>
#include <vector>

namespace {

using farside::Location;
using farside::Team;
using Longs = farside::Window<long>;

volatile long sink; ///< keeps a load that nothing needs

void print_error(const std::function<void()>& work) {
  try {
    work();
  } catch (const farside::Error& error) {
    std::printf("error: %s\n", error.what());
  }
}

/// As in scenes.h.
void await_cue() {
  for (const char* const file = std::getenv("TEST_CUE");
       file != nullptr && !std::filesystem::exists(file);) {
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
  }
}

// Wrong programs

void stale(const Team& world) {
  constexpr long rounds = 100;
  const auto halo = Longs::allocate(world, 8, {.name = "halo"});
  long missed = 0;
  for (long round = 1; round <= rounds; ++round) {
    if (world.rank() == 0) {
      halo.put(round, {.rank = 1, .index = 3});
    }
    world.barrier();
    missed += world.rank() == 1 && halo.local()[3] != round ? 1 : 0;
    halo.fence();
  }
  if (world.rank() == 1) {
    std::printf("stale in %ld of %ld rounds\n", missed, rounds);
  }
}

void buffers(const Team& world) {
  const auto rows = Longs::allocate(world, 4096, {.name = "rows"});
  std::vector<long> row(2048, 7);
  if (world.rank() == 0) {
    rows.put(row, {.rank = 1, .index = 5});
    row[1000] = 8;
    rows.flush(1);
  } else if (world.rank() == 1) {
    rows.get(row, {.rank = 2, .index = 6});
    std::printf("the early result is %s\n", row[1000] == 0 ? "right" : "wrong");
    rows.flush(2);
  }
  rows.fence();
}

void early_word(const Team& world) {
  const auto words = Longs::allocate(world, 8, {.name = "words"});
  if (world.rank() == 0) {
    std::array<long, 1> word{};
    farside::Request request = words.get_async(word, {.rank = 1, .index = 2});
    sink = word[0];
    request.wait();
  }
  words.fence();
}

void races(const Team& world) {
  const int rank = world.rank();
  const auto fenced = Longs::allocate(world, 8, {.name = "fenced"});
  const auto flushed = Longs::allocate(world, 8, {.name = "flushed"});
  const auto mixed = Longs::allocate(world, 8, {.name = "mixed"});
  const auto twice = Longs::allocate(world, 8, {.name = "twice"});
  if (rank != 2) {
    fenced.put(rank, {.rank = 2, .index = 4});
  }
  fenced.fence();

  // Most likely one is over before the other begins. Shared locks do not order them.
  if (rank == 0) {
    const auto guard = flushed.lock(2, {.mode = farside::LockMode::shared});
    flushed.put(1, {.rank = 2, .index = 5});
  } else if (rank == 1) {
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
    const auto guard = flushed.lock(2, {.mode = farside::LockMode::shared});
    sink = flushed.get({.rank = 2, .index = 5});
  }
  world.barrier();

  if (rank == 0) {
    mixed.accumulate(farside::sum, 1, std::vector<Location>{{2, 1}, {2, 6}});
  } else if (rank == 1) {
    mixed.put(1, {.rank = 2, .index = 6});
    twice.put(1, {.rank = 0, .index = 7});
    twice.put(2, {.rank = 0, .index = 7});
  }
  mixed.fence();
  twice.fence();
}

void mismatches(const Team& world) {
  const bool is_odd = world.rank() == 1;
  if (is_odd) {
    (void)farside::Window<double>::allocate(world, 8, {.name = "field"});
  } else {
    (void)Longs::allocate(world, 8, {.name = "field"});
  }
  const auto first = Longs::allocate(world, 8, {.name = is_odd ? "new" : "old"});
  const auto second = Longs::allocate(world, 8, {.name = is_odd ? "old" : "new"});
  print_error([&] { is_odd ? world.barrier() : (void)world.allreduce(farside::sum, 1); });
}

/// Without the checking mode it hangs.
void crossed(const Team& world) {
  const auto one = Longs::allocate(world, 8, {.name = "one"});
  const auto other = Longs::allocate(world, 8, {.name = "other"});
  (world.rank() == 1 ? other : one).fence();
}

// Their correct twins: all ranks update one element, by each means of synchronisation in turn.

/// A remote function looks at a signal while its caller's flush waits for it.
void call_and_flush(const Team& world) {
  static const Longs* own = nullptr;
  const auto window = Longs::allocate(world, 1, {.functions = true});
  own = &window;
  window.fence();
  const int next = (world.rank() + 1) % world.size();
  for (long round = 0; round != 100; ++round) {
    window.call(next, [](farside::Site<long>&) { sink = static_cast<long>(own->signal_value(0)); });
    window.put(round, {next, 0});
    window.flush(next);
  }
  window.fence();
}

void correct(const Team& world) {
  call_and_flush(world);
  const int rank = world.rank();
  const int next = (rank + 1) % world.size();
  const auto window = Longs::allocate(world, 8, {.name = "orderly"});
  constexpr Location count{0, 0};
  const auto add_one = [&] { window.put(window.get(count) + 1, count); };

  for (int turn = 0; turn < world.size(); ++turn) {
    if (turn == rank) {
      add_one();
      window.flush();
    }
    world.barrier();
  }
  {
    const auto guard = window.lock(0);
    add_one();
  }
  window.fence();

  if (rank != 0) {
    window.wait_signal({.slot = 0, .value = 1});
  }
  add_one();
  window.flush();
  window.signal(next, {.slot = 0});
  window.fence();

  constexpr Location turn{1, 1};
  while (window.load(turn) != rank) {
    std::this_thread::yield();
  }
  add_one();
  window.flush();
  window.accumulate(farside::sum, 1, turn); // which has no flush, and must arrive all the same
  while (window.load(turn) != world.size()) {
    std::this_thread::yield();
  }
  window.fence();

  if (rank != 0) {
    window.post(std::array{rank - 1});
    window.wait();
  }
  add_one();
  window.flush();
  if (next != 0) {
    window.start(std::array{next});
    window.complete();
  }
  window.fence();
  if (rank == 0) {
    std::printf("counted %ld\n", window.local()[0]);
  }
}

// Slow programs

/// Each rank reads 5,000 elements of the next.
long sum_up(const Team& world, bool by_list) {
  const char* const name = std::getenv("TEST_NAME");
  const auto table = Longs::allocate(world, 1000, {.name = name != nullptr ? name : "table"});
  std::vector<Location> places;
  for (std::size_t index = 0; index < 5000; ++index) {
    places.push_back({(world.rank() + 1) % world.size(), index * 7 % 1000});
  }
  std::vector<long> values(places.size());
  if (by_list) {
    table.get(values, places);
    table.flush();
  } else {
    for (std::size_t index = 0; index < places.size(); ++index) {
      values[index] = table.get(places[index]);
    }
  }
  return values.back();
}

void locks(const Team& world) {
  const auto queue = Longs::allocate(world, 1, {.name = "queue"});
  if (world.rank() == 0) {
    const auto guard = queue.lock(2);
    world.barrier();
    await_cue();
    return;
  }
  world.barrier();
  if (world.rank() == 1) {
    const auto guard = queue.lock(2);
  }
}

/// No file of this process can grow past a few bytes.
void full_disk(const Team& /*world*/) {
  const rlimit little{100, 100};
  (void)std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &little);
}

/// Each thread's inlined operations count, exactly.
void threads(const Team& world) {
  const auto window = Longs::allocate(world, 4, {.name = "counted"});
  std::vector<std::jthread> workers;
  for (std::size_t index = 0; index < 4; ++index) {
    workers.emplace_back([&, index] {
      for (long round = 0; round < 10'000; ++round) {
        const Location place{(world.rank() + 1) % world.size(), index};
        window.put(round, place);
        sink = window.get(place);
        window.accumulate(farside::sum, 1, place);
      }
    });
  }
}

// Messages

void errors(const Team& world) {
  const auto bins = farside::Window<double>::allocate(world, 10, {.name = "bins"});
  if (world.rank() == 0) {
    std::array<double, 3> three{};
    print_error([&] { bins.put(1.0, {.rank = 1, .index = 12}); });
    print_error([&] { bins.get(three, {.rank = 2, .index = 8}); });
    print_error([&] { bins.fetch(farside::sum, 1.0, {.rank = 1, .index = SIZE_MAX}); });
    print_error([&] { (void)bins.get({.rank = 1, .index = std::size_t{1} << 61}); });
    print_error([&] { bins.put(1.0, std::vector<Location>{{1, 2}, {2, 10}}); });
    print_error([&] { bins.put(1.0, {.rank = 3, .index = 0}); });
    print_error([&] { bins.flush(4); });
    print_error([&] { (void)bins.lock(5); });
    print_error([&] { bins.signal(1, {.slot = 16}); });
    print_error([&] { bins.complete(); });
  }
}

void late_epoch(const Team& world) {
  const auto edges = Longs::allocate(world, 1, {.name = "edges"});
  if (world.rank() == 0) {
    edges.post(std::array{1, 2});
    edges.wait();
  } else {
    await_cue();
    edges.start(std::array{0});
    edges.complete();
  }
}

void late_fence(const Team& world) {
  const auto steps = Longs::allocate(world, 1, {.name = "steps"});
  if (world.rank() == 2) {
    await_cue();
  }
  steps.fence();
}

} // namespace

int main(int argc, char** argv) try {
  const std::map<std::string_view, std::function<void(const Team&)>> scenes{
      {"stale", stale},
      {"buffers", buffers},
      {"early-word", early_word},
      {"races", races},
      {"mismatches", mismatches},
      {"crossed", crossed},
      {"correct", correct},
      {"gets", [](const Team& world) { sink = sum_up(world, false); }},
      {"list", [](const Team& world) { sink = sum_up(world, true); }},
      {"locks", locks},
      {"full-disk", full_disk},
      {"threads", threads},
      {"errors", errors},
      {"late-epoch", late_epoch},
      {"late-fence", late_fence}};
  const farside::Runtime runtime{argc, argv};
  for (const char* const scene : std::span{argv + 1, argv + argc}) {
    scenes.at(scene)(runtime.world());
    runtime.world().barrier();
  }
  (void)std::fflush(stdout);
} catch (const std::exception& error) {
  std::printf("error: %s\n", error.what());
  return 1;
}
