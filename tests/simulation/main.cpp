#include "census.hpp"
#include "hot_spot.hpp"
#include "trial.hpp"

#include "core/text.hpp"

#include <charconv>
#include <cstdlib>
#include <iostream>

namespace farside::simulation {
namespace {

constexpr std::string_view usage =
    R"(usage: simulate faults FIRST_SEED COUNT      random programs and faults. One seed prints its log
       simulate counts RANKS PER_NODE [round-robin|random] [card]     what each call costs a rank
       simulate hot-spots RANKS ROUNDS [card]                         what a rush costs its target
)";

template <class T> T number_in(std::string_view word, T least, T most) {
  T number{};
  const auto [end, failure] = std::from_chars(word.begin(), word.end(), number);
  if (failure != std::errc{} || end != word.end() || number < least || number > most) {
    fail(ErrorCode::invalid_argument, "'", word, "' is no number from ", least, " to ", most);
  }
  return number;
}

bool try_seeds(std::uint64_t first, std::uint64_t count) {
  Record all;
  std::uint64_t failures = 0;
  for (std::uint64_t seed = first; seed != first + count; ++seed) {
    std::string log;
    const std::optional<Record> record = run_trial(seed, log);
    all += record.value_or(Record{});
    failures += record ? 0U : 1U;
    if (count == 1) {
      std::cout << log;
    } else if (!record) {
      const std::size_t verdict = log.rfind("VERDICT: ");
      std::cout << "seed " << seed << ": " << log.substr(verdict != std::string::npos ? verdict : 0)
                << std::flush;
    }
  }
  std::cout << count << " seeds from " << first << ", " << failures << " failed. The rest had "
            << all.ranks << " ranks, " << all.values_checked << " values checked and " << all.errors
            << " errors caught. Runs with deaths: " << all.deaths << ", resets: " << all.resets
            << ", stops: " << all.stops << ", early returns: " << all.desertions
            << ", revocations: " << all.revocations << ", a large team: " << all.large_team
            << ", a card: " << all.card << "\n";
  return failures == 0;
}

void print(const Census& census) {
  std::cout << "call messages bytes steps connections heap buffers kept peak all-messages "
               "all-connections\n";
  for (const auto* name = call_names.begin(); const Cost& cost : census.calls) {
    std::cout << *name++;
    for (const std::int64_t figure :
         {cost.messages, cost.bytes, cost.steps, cost.connections, cost.heap, cost.buffers,
          cost.kept, cost.peak, cost.all_messages, cost.all_connections}) {
      std::cout << " " << figure;
    }
    std::cout << "\n";
  }
  std::cout << "bootstrap-collectives " << census.bootstrap.collectives << "\nbootstrap-bytes "
            << census.bootstrap.bytes_received << "\nwatches " << census.watches << "\n";
}

void print_strains(int ranks, int rounds, Offload offload) {
  std::cout << "rush heap buffers watches overtaken\n";
  for (std::size_t rush = 0; rush != rush_names.size(); ++rush) {
    const Strain strain = strain_of(static_cast<Rush>(rush), ranks, rounds, offload);
    std::cout << rush_names.at(rush) << " " << strain.heap << " " << strain.buffers << " "
              << strain.watches << " " << strain.overtaken << "\n";
  }
}

int run(std::vector<std::string_view> words) {
  const auto takes = [&words](std::string_view word) { return std::erase(words, word) != 0; };
  const Offload offload = takes("card") ? Offload::atomics : Offload::none;
  const Placement placement = takes("round-robin") ? Placement::round_robin
                              : takes("random")    ? Placement::random
                                                   : Placement::blocks;
  const std::string_view command = words.size() == 3 ? words[0] : "";
  if (command == "faults") {
    return try_seeds(number_in<std::uint64_t>(words[1], 0, INT64_MAX),
                     number_in<std::uint64_t>(words[2], 1, INT32_MAX))
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
  }
  if (command != "counts" && command != "hot-spots") {
    std::cerr << usage;
    return 2;
  }
  const int ranks = number_in(words[1], 2, most_simulated_ranks);
  const int second = number_in(words[2], 1, 1024);
  if (command == "counts") {
    print(take_census(place(ranks, second, placement), offload));
  } else {
    print_strains(ranks, second, offload);
  }
  return EXIT_SUCCESS;
}

} // namespace
} // namespace farside::simulation

int main(int argc, char** argv) try {
  return farside::simulation::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  farside::print_line({"simulate: ", error.what()});
  return 2;
}
