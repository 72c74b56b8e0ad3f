// A histogram whose bins are spread over all ranks. Every rank adds to bins at random.

#include <farside/farside.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

constexpr std::size_t bins_per_rank = 4096;
constexpr int samples_per_rank = 1'000'000;

/// Calls `count` with the bin of each of a rank's samples, which are the same every time.
template <class Count> void for_each_sample(int rank, int ranks, Count count) {
  std::minstd_rand random{static_cast<unsigned>(rank) + 1};
  for (int i = 0; i < samples_per_rank; ++i) {
    const auto sample = static_cast<unsigned>(random());
    count(farside::Location{.rank = static_cast<int>(sample / bins_per_rank) % ranks,
                            .index = sample % bins_per_rank});
  }
}

int main(int argc, char** argv) {
  farside::Runtime runtime{argc, argv};
  const farside::Team world = runtime.world();
  auto bins = farside::Window<std::uint64_t>::allocate(world, bins_per_rank);

  // Ranks connect on first use, so do that before the clock starts.
  for (int rank = 0; rank < world.size(); ++rank) {
    bins.accumulate(farside::sum, 0, {.rank = rank, .index = 0});
  }
  bins.fence();

  const auto start = std::chrono::steady_clock::now();
  for_each_sample(world.rank(), world.size(),
                  [&](farside::Location bin) { bins.accumulate(farside::sum, 1, bin); });
  bins.fence();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;

  // Each rank counts its own bins again, alone.
  std::vector<std::uint64_t> expected(bins_per_rank);
  for (int rank = 0; rank < world.size(); ++rank) {
    for_each_sample(rank, world.size(), [&](farside::Location bin) {
      expected[bin.index] += bin.rank == world.rank() ? 1U : 0U;
    });
  }
  const bool mine = std::equal(expected.begin(), expected.end(), bins.local().begin());
  const bool correct = world.allgather(int{mine}) == std::vector(std::size_t(world.size()), 1);

  if (world.rank() == 0) {
    const bool remote = bins.path(world.size() - 1) == farside::Path::network;
    const std::string network = runtime.network(); // its name, a space and details
    const std::string path = remote ? network.substr(0, network.find(' ')) : "shm";
    std::printf("histogram: %s ranks=%d path=%s updates_per_second=%.0f\n",
                correct ? "ok" : "WRONG", world.size(), path.c_str(),
                1.0 * samples_per_rank * world.size() / seconds.count());
  }
  return correct ? 0 : 1;
}
