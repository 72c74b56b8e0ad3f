#pragma once

// What a pattern is, and how it is timed.

#include "options.hpp"

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

using Word = std::int64_t;
using Clock = std::chrono::steady_clock;

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;
/// No timed window is smaller, so that small operations meet the same window as large ones.
inline constexpr std::size_t usual_words = mebibyte / sizeof(Word);

constexpr std::size_t words_in(std::size_t bytes) {
  return (bytes + sizeof(Word) - 1) / sizeof(Word);
}

/// All ranks, meeting through the API that is measured.
class World {
public:
  World(int rank, int size) : rank_{rank}, size_{size} {}
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  virtual ~World() = default;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] int last() const { return size_ - 1; }

  virtual void barrier() = 0;
  /// Collective. Every rank's value, in rank order.
  virtual std::vector<Word> gather(Word value) = 0;
  Word largest(Word value);
  Word value_of(int rank, Word value);

private:
  int rank_;
  int size_;
};

/// The process once MPI has started, and before anything one-sided has.
struct Beginning {
  Clock::time_point time;
  Word resident;
};

/// One line of a pattern's table.
struct Step {
  World& world;
  const Options& options;
  std::size_t size;
  Beginning beginning;
};

struct Figure {
  std::string_view name;
  std::string_view unit;
  double value;
};

struct Reading {
  std::vector<Figure> figures;
  /// Whether this rank found the data that it should.
  bool valid;
};

/// The first column. A pattern whose two ends are equal by default takes one step.
struct Axis {
  std::string_view name;
  std::size_t smallest;
  std::size_t largest;
  std::size_t factor = 2;
  /// Sizes are rounded up to a multiple of this. 0: -m does not apply.
  std::size_t granule = 1;
};

struct Pattern {
  std::string_view name;
  Axis axis;
  Reading (*run)(const Step&);
  std::string_view help;
};

struct Timing {
  double seconds;  ///< of one iteration
  Word iterations; ///< all that ran, warm-up included
};

/// Runs the iterations from `first` up to `end`. They count from 0, without gaps.
using Loop = std::function<void(Word first, Word end)>;

/// Collective. Every rank runs the same iterations and then waits in a barrier; the slowest counts.
Timing measure(const Step& step, const Loop& loop);
/// Collective. Rank 0 measures, while the others sleep and only now and then look for its end.
Timing measure_alone(const Step& step, const Loop& loop);

/// The time of an iteration, shared among its `operations`.
Figure latency(const Timing& timing, std::size_t operations = 1);
double median(std::vector<double> values);

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>{Clock::now() - start}.count();
}

/// Makes the compiler produce `value`, at no cost.
[[gnu::always_inline]] inline void keep(Word value) { asm volatile("" : : "r"(value)); }

/// Zeroed words from malloc, at the start of a page as in the OSU benchmarks.
class Buffer {
public:
  Buffer() = default;
  explicit Buffer(std::size_t words);
  [[nodiscard]] std::span<Word> words() const { return {memory_.get(), size_}; }

private:
  struct Free {
    void operator()(Word* memory) const { std::free(memory); }
  };
  std::unique_ptr<Word[], Free> memory_;
  std::size_t size_ = 0;
};

/// Test data: never 0, unlike its neighbours, and small enough to be added up many times.
constexpr Word sample(std::size_t index) { return static_cast<Word>(index % 65521 + 1); }
Buffer samples(std::size_t words);
void fill_samples(std::span<Word> words);
/// Whether the first `bytes` are those of the samples, each multiplied by `times`.
bool holds_samples(std::span<const Word> words, std::size_t bytes, Word times = 1);

/// A ring of words that each hold the index of the next.
inline constexpr Word chain_links = 64;
void fill_chain(std::span<Word> words);

/// Indices below `usual_words` in no regular order, and distinct until they run out.
std::vector<int> scattered_indices(std::size_t count);
/// Whether `words` holds `times` the samples at `indices`, added up, and nothing else.
bool holds_scattered(std::span<const Word> words, std::span<const int> indices, Word times);

} // namespace bench
