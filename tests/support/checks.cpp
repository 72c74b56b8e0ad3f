#include "support/checks.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <sstream>
#include <thread>

namespace farside::test {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream{path}.rdbuf();
  return text.str();
}

std::size_t entries_of(const char* folder) {
  return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator{folder}, {}));
}

/// A thread that has been joined may still be listed, with the flag PF_EXITING.
std::size_t live_threads() {
  constexpr unsigned exiting = 4;
  const std::filesystem::directory_iterator threads{"/proc/self/task"};
  return static_cast<std::size_t>(std::count_if(begin(threads), end(threads), [](const auto& each) {
    const std::string line = read_file(each.path() / "stat");
    std::istringstream fields{line.substr(line.rfind(')') + 1)};
    std::string skipped;
    for (int field = 3; field < 9; ++field) {
      fields >> skipped;
    }
    unsigned flags = 0;
    return fields >> flags && (flags & exiting) == 0;
  }));
}

AssertionResult matches(const std::optional<Error>& error, ErrorCode code, Phrases phrases,
                        std::optional<int> culprit = std::nullopt) {
  if (!error) {
    return AssertionFailure() << "nothing was thrown";
  }
  if (error->code() != code || error->rank() != culprit.value_or(error->rank())) {
    return AssertionFailure() << "the error has code " << static_cast<int>(error->code())
                              << " and rank " << error->rank() << ": " << error->what();
  }
  const AssertionResult named =
      contains(error->what(), {culprit ? "rank " + std::to_string(*culprit) : ""});
  return named ? contains(error->what(), phrases) : named;
}

Traffic operator-(Traffic after, Traffic before) {
  return {after.operations - before.operations, after.bytes - before.bytes};
}

} // namespace

std::vector<int> all_ranks() {
  std::vector<int> ranks(as_size(rank_count()));
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

Words pattern(int seed, std::size_t count) {
  Words words(count);
  Word counter = (static_cast<Word>(seed) + 1) << 40U;
  for (Word& word : words) {
    word = counter++ * 0x9e3779b97f4a7c15U; // odd, so that distinct counters stay distinct
  }
  return words;
}

std::size_t number_from_environment(const char* name, std::size_t otherwise) {
  const char* const text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoul(text);
}

std::string expected_network() {
  const char* const network = std::getenv("TEST_NETWORK");
  return network == nullptr ? "none" : network;
}

int expected_nodes() {
  return std::min(static_cast<int>(number_from_environment("TEST_NODES", 1)), rank_count());
}

AssertionResult contains(std::string_view text, Phrases phrases) {
  for (const std::string_view phrase : phrases) {
    if (text.find(phrase) == std::string_view::npos) {
      return AssertionFailure() << '"' << phrase << "\" is not in \"" << text << '"';
    }
  }
  return testing::AssertionSuccess() << text;
}

std::optional<Error> error_of(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

AssertionResult throws(ErrorCode code, const Work& work, Phrases phrases) {
  return matches(error_of(work), code, phrases);
}

AssertionResult blames(int culprit, ErrorCode code, const Work& work, Phrases phrases) {
  return matches(error_of(work), code, phrases, culprit);
}

AssertionResult all_blame(int culprit, ErrorCode code, const Work& work, Phrases phrases) {
  const std::optional<Error> error = error_of(work);
  const std::string sentence = error ? error->what() : "";
  const auto digest = static_cast<long long>(std::hash<std::string>{}(sentence) >> 16U);
  if (mpi_sum(digest) != digest * rank_count()) {
    return AssertionFailure() << "the ranks' errors differ; this one has \"" << sentence << '"';
  }
  return matches(error, code, phrases, culprit);
}

void spin_until(const std::function<bool()>& done) {
  while (!done()) {
    std::this_thread::yield();
  }
}

void spin_until_equal(Word& word, Word value) {
  spin_until([&] { return std::atomic_ref{word}.load() == value; });
}

bool holds_in_some_round(const std::function<bool()>& attempt) {
  const auto limit = std::chrono::steady_clock::now() + 20s;
  while (mpi_sum(attempt() ? 0 : 1) != 0) {
    if (mpi_sum(std::chrono::steady_clock::now() > limit ? 1 : 0) != 0) {
      return false;
    }
  }
  return true;
}

void in_threads(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    threads.emplace_back([&work, index] {
      if (const auto error = error_of([&] { work(index); })) {
        FAIL() << "thread " << index << " threw: " << error->what();
      }
    });
  }
}

Stats traffic_of(const Runtime& runtime, const Work& work) {
  const Stats before = runtime.stats();
  work();
  const Stats after = runtime.stats();
  return {.direct = after.direct - before.direct,
          .shm_batched = after.shm_batched - before.shm_batched,
          .cma = after.cma - before.cma,
          .network_batched = after.network_batched - before.network_batched,
          .network_native = after.network_native - before.network_native,
          .network_atomic = after.network_atomic - before.network_atomic,
          .shm_messages = after.shm_messages - before.shm_messages,
          .network_messages = after.network_messages - before.network_messages,
          .dropped_messages = after.dropped_messages - before.dropped_messages,
          .windows = after.windows - before.windows};
}

Resources Resources::now() {
  return {entries_of("/proc/self/fd"), live_threads(), mappings_of("/memfd:")};
}

std::ostream& operator<<(std::ostream& stream, const Resources& resources) {
  return stream << resources.descriptors << " descriptors, " << resources.threads << " threads, "
                << resources.segments << " segments";
}

std::size_t status_bytes(std::string_view field) {
  const std::string status = read_file("/proc/self/status");
  return 1024 * std::stoul(status.substr(status.find(field) + field.size() + 1));
}

std::size_t heap_bytes() {
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

std::size_t mappings_of(std::string_view phrase) {
  return occurrences(read_file("/proc/self/maps"), phrase);
}

CapturedStderr::CapturedStderr() : file_{memfd_create("stderr", 0)}, original_{dup(STDERR_FILENO)} {
  dup2(file_, STDERR_FILENO);
}

CapturedStderr::~CapturedStderr() {
  dup2(original_, STDERR_FILENO);
  close(original_);
  close(file_);
}

std::string CapturedStderr::text() const {
  return read_file("/proc/self/fd/" + std::to_string(file_));
}

bool is_stopped(int pid) {
  const std::filesystem::directory_iterator threads{"/proc/" + std::to_string(pid) + "/task"};
  return std::all_of(begin(threads), end(threads), [](const auto& thread) {
    return occurrences(read_file(thread.path() / "status"), "T (stopped)") == 1;
  });
}

void stop_process(int pid) {
  kill(pid, SIGSTOP);
  spin_until([&] { return is_stopped(pid); });
}

} // namespace farside::test
