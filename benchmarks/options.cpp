#include "options.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace bench {
namespace {

using namespace std::string_view_literals;

// In the order of the enumerations.
constexpr std::array api_names{"native"sv, "mpi"sv, "shmem"sv};
constexpr std::array memory_names{"allocate"sv, "create"sv, "alloc_mem"sv, "dynamic"sv};
constexpr std::array sync_names{"flush"sv,    "flush_local"sv, "lock"sv, "deferred_lock"sv,
                                "lock_all"sv, "fence"sv,       "pscw"sv};

[[noreturn]] void refuse(std::string_view option, std::string_view wanted, std::string_view text) {
  throw UsageError{std::string{option} + " takes " + std::string{wanted} + ", not '" +
                   std::string{text} + "'"};
}

template <class Choice>
Choice choice(std::string_view option, std::span<const std::string_view> names,
              std::string_view text) {
  const auto found = std::find(names.begin(), names.end(), text);
  if (found == names.end()) {
    std::string wanted = "one of";
    for (const auto name : names) {
      wanted.append(name == names.front() ? " " : ", ").append(name);
    }
    refuse(option, wanted, text);
  }
  return static_cast<Choice>(found - names.begin());
}

std::size_t count(std::string_view option, std::string_view text, std::size_t least = 1) {
  constexpr std::size_t most = std::size_t{1} << 30; // MPI counts are ints
  std::size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string_view suffix{end, text.data() + text.size()};
  const std::size_t unit = suffix == "k" || suffix == "K" ? 1024 : suffix == "M" ? 1024 * 1024 : 1;
  if (error != std::errc{} || (unit == 1 && !suffix.empty()) || value > most / unit ||
      value < least) {
    refuse(option, "a number from " + std::to_string(least) + " to 1024M, such as 8 or 64k", text);
  }
  return value * unit;
}

double seconds(std::string_view option, std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(value) ||
      value <= 0) {
    refuse(option, "a positive number of seconds", text);
  }
  return value;
}

void set_range(Options& run, std::string_view option, std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) {
    run.largest = count(option, text);
    return;
  }
  if (colon > 0) {
    run.smallest = count(option, text.substr(0, colon));
  }
  if (colon + 1 < text.size()) {
    run.largest = count(option, text.substr(colon + 1));
  }
  if (run.smallest && run.largest && *run.smallest > *run.largest) {
    refuse(option, "MIN:MAX with the smaller first", text);
  }
}

} // namespace

CommandLine parse(std::span<char* const> arguments) {
  CommandLine line;
  line.runs.emplace_back();
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string_view word = *next++;
    const auto value = [&]() -> std::string_view {
      if (next == arguments.end()) {
        throw UsageError{std::string{word} + " needs a value"};
      }
      return *next++;
    };
    Options& run = line.runs.back();
    if (word == "-h" || word == "--help") {
      line.help = true;
    } else if (word == "--api") {
      line.api = choice<Api>(word, api_names, value());
    } else if (word == "-c" || word == "--validation") {
      line.validate = true;
    } else if (word == "--csv") {
      line.csv = true;
    } else if (word == "--then") {
      line.runs.emplace_back();
    } else if (word == "-m" || word == "--message-size") {
      set_range(run, word, value());
    } else if (word == "-i" || word == "--iterations") {
      run.iterations = count(word, value());
    } else if (word == "--slices") {
      run.slices = count(word, value());
    } else if (word == "-x" || word == "--warmup") {
      run.warmup = count(word, value(), 0);
    } else if (word == "-w" || word == "--win-option") {
      run.memory = choice<Memory>(word, memory_names, value());
    } else if (word == "-s" || word == "--sync-option") {
      run.sync = choice<Sync>(word, sync_names, value());
    } else if (word == "-W" || word == "--window-size") {
      run.burst = count(word, value());
    } else if (word == "--time") {
      run.seconds = seconds(word, value());
    } else if (word == "--shared-context") {
      run.shared_context = true;
    } else if (word == "--interface") {
      run.interface = value();
    } else if (word == "--label") {
      run.label = value();
    } else if (word.starts_with('-')) {
      throw UsageError{"unknown option " + std::string{word}};
    } else {
      run.patterns.emplace_back(word);
    }
  }
  if (!line.help && std::any_of(line.runs.begin(), line.runs.end(),
                                [](const Options& run) { return run.patterns.empty(); })) {
    throw UsageError{"name a pattern, such as put_latency"};
  }
  return line;
}

std::string_view usage() {
  return R"(Usage: mpirun -n 2 farside-bench PATTERN... [OPTION...] [--then PATTERN... [OPTION...]]...

Rank 0 works on the last rank's window, unless the pattern says otherwise.

For the whole launch:
  --api native|mpi|shmem
                    farside's own API; MPI's, on the host MPI or under farside-run; or OpenSHMEM
  -c                check the data, and fail if it is wrong
  --csv             print CSV
For the patterns up to the next --then:
  -m [MIN:]MAX      the first column's range: bytes, unless the pattern counts something else
  -i N              time N iterations and print the mean
  --slices N        with -i, do so N times and print the median (1)
  --time SECONDS    without -i, run this long and print the median of several slices (0.1)
  -x N              iterations before timing (1)
  -w allocate|create|alloc_mem|dynamic
                    the window; create is over malloc's memory, alloc_mem over the library's
  -s flush|flush_local|lock|deferred_lock|lock_all|fence|pscw
                    what completes an iteration
  -W N              operations in an iteration: 64 for bandwidths and rates, 4096 scattered
  --shared-context  the threads of message_rate share one context
  --interface NAME  where tcp_round_trip listens when its ranks are on two hosts
  --label TEXT      the first field of the CSV
)";
}

std::string_view name_of(Api api) { return api_names.at(static_cast<std::size_t>(api)); }
std::string_view name_of(Memory memory) {
  return memory_names.at(static_cast<std::size_t>(memory));
}
std::string_view name_of(Sync sync) { return sync_names.at(static_cast<std::size_t>(sync)); }

} // namespace bench
