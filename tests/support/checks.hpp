#pragma once

// What multi-rank tests of the native API check again and again.

#include "support/occurrences.hpp"
#include "support/ranks.hpp"

#include <farside/farside.hpp>

#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace farside::test {

using namespace std::chrono_literals;
using Word = std::uint64_t;
using Words = std::vector<Word>;
using Work = std::function<void()>;
using Phrases = std::initializer_list<std::string_view>;

inline int last_rank() { return rank_count() - 1; }
inline int next_rank() { return (my_rank() + 1) % rank_count(); }
inline int previous_rank() { return (my_rank() + last_rank()) % rank_count(); }
/// A rank, or a count of them, as an index or a value.
constexpr std::size_t as_size(int value) { return static_cast<std::size_t>(value); }
std::vector<int> all_ranks();

/// `count` words that differ from each other, and from those of any other `seed`.
Words pattern(int seed, std::size_t count);
inline Words copy_of(std::span<const Word> words) { return {words.begin(), words.end()}; }

std::size_t number_from_environment(const char* name, std::size_t otherwise);
/// What the table of paths promises for this run.
std::string expected_network();
int expected_nodes();

testing::AssertionResult contains(std::string_view text, Phrases phrases);

std::optional<Error> error_of(const Work& work);
/// `work` throws `code`, in a sentence that has all the `phrases`.
testing::AssertionResult throws(ErrorCode code, const Work& work, Phrases phrases = {});
/// The same, and the error blames `culprit`, in `rank()` and in words.
testing::AssertionResult blames(int culprit, ErrorCode code, const Work& work,
                                Phrases phrases = {});
/// Collective. The same, and the sentence is the same on every rank.
testing::AssertionResult all_blame(int culprit, ErrorCode code, const Work& work,
                                   Phrases phrases = {});

/// Waits, with no call into farside or MPI. The test's time limit is the only limit.
void spin_until(const std::function<bool()>& done);
/// Waits in the same way for another rank's operation to arrive.
void spin_until_equal(Word& word, Word value);
/// Collective. Repeats `attempt` until it holds on all ranks at once, for a measurement that a rank
/// spoils by losing its core. False after 20 seconds.
bool holds_in_some_round(const std::function<bool()>& attempt);
/// Runs `work(0)` to `work(count - 1)` at once. An exception fails the test.
void in_threads(std::size_t count, const std::function<void(std::size_t)>& work);

/// What this rank's statistics gain during `work`.
Stats traffic_of(const Runtime& runtime, const Work& work);
inline std::uint64_t messages(const Stats& stats) {
  return stats.shm_messages + stats.network_messages;
}

/// What this process holds of the things that can leak.
struct Resources {
  std::size_t descriptors = 0;
  std::size_t threads = 0;
  std::size_t segments = 0; ///< mappings of memory files

  static Resources now();
  friend bool operator==(const Resources&, const Resources&) = default;
  friend std::ostream& operator<<(std::ostream& stream, const Resources& resources);
};
/// A figure from /proc/self/status, such as "VmRSS".
std::size_t status_bytes(std::string_view field);
/// Bytes in use from malloc.
std::size_t heap_bytes();
/// The lines of /proc/self/maps that have `phrase`.
std::size_t mappings_of(std::string_view phrase);

/// Collects standard error while it lives.
class CapturedStderr {
public:
  CapturedStderr();
  CapturedStderr(const CapturedStderr&) = delete;
  CapturedStderr& operator=(const CapturedStderr&) = delete;
  ~CapturedStderr();
  [[nodiscard]] std::string text() const;

private:
  int file_;
  int original_;
};

/// Stops a process of this machine, and returns once all its threads have stopped.
void stop_process(int pid);
bool is_stopped(int pid);

} // namespace farside::test
