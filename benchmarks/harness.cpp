#include "harness.hpp"

#include <mpi.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <thread>

namespace bench {
namespace {

constexpr std::size_t slices = 9;
constexpr std::size_t fewest_slices = 3;

class Solitude final : public World {
public:
  Solitude() : World{0, 1} {}
  void barrier() override {}
  std::vector<Word> gather(Word value) override { return {value}; }
};

/// scripts/compare has Callgrind count what happens inside this function, which it finds by name.
/// Returns nanoseconds.
extern "C" [[gnu::noinline]] Word timed_slice(const Loop& loop, Word first, Word end) {
  const auto start = Clock::now();
  loop(first, end);
  return std::chrono::nanoseconds{Clock::now() - start}.count();
}

/// Runs stretches of iterations. Every rank learns the same times, and so decides alike.
class Stopwatch {
public:
  Stopwatch(World& world, const Loop& loop) : world_{world}, loop_{loop} {}

  double run(std::size_t iterations) {
    const Word first = done_;
    done_ += static_cast<Word>(iterations);
    world_.barrier();
    const Word elapsed = timed_slice(loop_, first, done_);
    world_.barrier();
    return static_cast<double>(std::max<Word>(world_.largest(elapsed), 1)) * 1e-9;
  }
  [[nodiscard]] Word done() const { return done_; }

private:
  World& world_;
  const Loop& loop_;
  Word done_ = 0;
};

/// Lengthens the slices until they fill their share of `seconds`. Shorter ones are warm-up.
double median_of_slices(Stopwatch& watch, double seconds) {
  const double share = seconds / slices;
  std::vector<double> times;
  std::size_t iterations = 1;
  double spent = 0;
  // Only slow iterations cut the count short: an interruption must not decide the median.
  while (times.size() < (iterations == 1 && spent >= seconds ? fewest_slices : slices)) {
    const double elapsed = watch.run(iterations);
    if (elapsed < share / 2) {
      times.clear(); // any so far were slowed by something that has passed
      spent = 0;
      iterations *= static_cast<std::size_t>(std::min(share / elapsed, 16.0));
    } else {
      times.push_back(elapsed / static_cast<double>(iterations));
      spent += elapsed;
    }
  }
  return median(times);
}

} // namespace

Word World::largest(Word value) {
  const auto all = gather(value);
  return *std::max_element(all.begin(), all.end());
}

Word World::value_of(int rank, Word value) { return gather(value)[static_cast<std::size_t>(rank)]; }

Timing measure(const Step& step, const Loop& loop) {
  const Options& options = step.options;
  Stopwatch watch{step.world, loop};
  watch.run(options.warmup);
  if (!options.iterations) {
    const double seconds = median_of_slices(watch, options.seconds);
    return {seconds, watch.done()};
  }
  std::vector<double> times(options.slices);
  std::generate(times.begin(), times.end(), [&] { return watch.run(*options.iterations); });
  return {median(times) / static_cast<double>(*options.iterations), watch.done()};
}

Timing measure_alone(const Step& step, const Loop& loop) {
  using namespace std::chrono_literals;
  Timing timing{};
  step.world.barrier();
  if (step.world.rank() == 0) {
    Solitude solitude;
    timing = measure({solitude, step.options, step.size, step.beginning}, loop);
  }
  int ended = 0;
  MPI_Request end = MPI_REQUEST_NULL;
  int word = 0;
  MPI_Ibcast(&word, 1, MPI_INT, 0, MPI_COMM_WORLD, &end);
  MPI_Test(&end, &ended, MPI_STATUS_IGNORE);
  // Not for ever: some libraries need the target awake to complete an operation.
  const double longest = 2 + 5 * step.options.seconds;
  for (const auto start = Clock::now(); ended == 0 && seconds_since(start) < longest;) {
    std::this_thread::sleep_for(25ms);
    MPI_Test(&end, &ended, MPI_STATUS_IGNORE);
  }
  timing.iterations = step.world.value_of(0, timing.iterations);
  MPI_Wait(&end, MPI_STATUS_IGNORE);
  return timing;
}

Figure latency(const Timing& timing, std::size_t operations) {
  return {"Latency", "us", timing.seconds * 1e6 / static_cast<double>(operations)};
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Buffer::Buffer(std::size_t words) : size_{words} {
  constexpr std::size_t page = 4096;
  const std::size_t bytes = (words * sizeof(Word) / page + 1) * page;
  memory_.reset(static_cast<Word*>(std::aligned_alloc(page, bytes)));
  if (!memory_) {
    throw std::runtime_error{"no memory for a buffer of " + std::to_string(bytes) + " bytes"};
  }
  std::memset(memory_.get(), 0, bytes);
}

void fill_samples(std::span<Word> words) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    words[i] = sample(i);
  }
}

Buffer samples(std::size_t words) {
  Buffer buffer{words};
  fill_samples(buffer.words());
  return buffer;
}

bool holds_samples(std::span<const Word> words, std::size_t bytes, Word times) {
  for (std::size_t i = 0; i < words_in(bytes); ++i) {
    const Word expected = sample(i) * times;
    if (std::memcmp(&words[i], &expected, std::min(sizeof(Word), bytes - i * sizeof(Word))) != 0) {
      return false;
    }
  }
  return true;
}

void fill_chain(std::span<Word> words) {
  std::iota(words.begin(), words.begin() + chain_links, 1);
  words[chain_links - 1] = 0;
}

std::vector<int> scattered_indices(std::size_t count) {
  std::vector<int> order(usual_words);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::minstd_rand{}); // the same on every rank
  std::vector<int> indices(count);
  for (std::size_t i = 0; i < count; ++i) {
    indices[i] = order[i % order.size()];
  }
  return indices;
}

bool holds_scattered(std::span<const Word> words, std::span<const int> indices, Word times) {
  std::vector<Word> expected(words.size());
  for (std::size_t i = 0; i < indices.size(); ++i) {
    expected[static_cast<std::size_t>(indices[i])] += sample(i) * times;
  }
  return std::equal(words.begin(), words.end(), expected.begin());
}

} // namespace bench
