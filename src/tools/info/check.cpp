#include "tools/info/info.hpp"

#include "core/text.hpp"
#include "tools/info/workbench.hpp"

#include <farside/farside.hpp>

#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

namespace farside::info {
namespace {

using Words = Window<std::uint64_t>;
using HostName = std::array<char, 65>;

/// What one origin found out about one target.
struct Finding {
  Path path = Path::direct;
  bool works = false;
  double microseconds = 0;
};

/// Each origin has a word of its own at each target.
void verify(const Words& window, Location word) {
  const std::uint64_t value = 0x0123'4567'89ab'cdef + word.index;
  window.put(value, word);
  window.flush(word.rank);
  if (window.get(word) != value || window.fetch(sum, 1, word) != value ||
      window.load(word) != value + 1) {
    fail(ErrorCode::transport, "a word that was put there came back changed");
  }
}

/// Of a put with its flush: the median of short bursts, since a clock costs more than a store.
double latency(const Words& window, Location word) {
  constexpr int burst = 10;
  std::array<double, 15> samples{};
  for (double& sample : samples) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < burst; ++i) {
      window.put(0, word);
      window.flush(word.rank);
    }
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    sample = time.count() / burst;
  }
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

Finding examine(const Words& window, int origin, int target) {
  const Location word{.rank = target, .index = static_cast<std::size_t>(origin)};
  Finding finding{.path = window.path(target)};
  try {
    verify(window, word);
    finding.microseconds = latency(window, word);
    finding.works = true;
  } catch (const Error& error) {
    (void)std::fprintf(stderr, "farside-info: rank %d to rank %d: %s\n", origin, target,
                       error.what());
  }
  return finding;
}

/// To rank 0, and through MPI, which may work where farside does not.
template <class T> std::vector<T> gather(const Team& world, const std::vector<T>& mine) {
  std::vector<T> all(world.rank() == 0 ? mine.size() * static_cast<std::size_t>(world.size()) : 0);
  const int bytes = static_cast<int>(mine.size() * sizeof(T));
  MPI_Gather(mine.data(), bytes, MPI_BYTE, all.data(), bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
  return all;
}

std::string latency_text(const Finding& finding) {
  std::array<char, 32> figure{};
  (void)std::snprintf(figure.data(), figure.size(), "%9.3f us", finding.microseconds);
  return finding.works ? figure.data() : "FAILED";
}

void print_findings(const std::vector<Finding>& findings, const std::vector<HostName>& hosts,
                    const std::string& network) {
  const auto rank = [&hosts](std::size_t at) { return text(at, " (", hosts[at].data(), ")"); };
  std::vector<std::vector<std::string>> rows{{"origin", "target", "path", "put and flush"}};
  for (std::size_t pair = 0; pair < findings.size(); ++pair) {
    const Path path = findings[pair].path;
    rows.push_back({rank(pair / hosts.size()), rank(pair % hosts.size()),
                    path == Path::network ? network : (path == Path::shm ? "shm" : "direct"),
                    latency_text(findings[pair])});
  }
  print_table(rows);
  const auto working = std::count_if(findings.begin(), findings.end(),
                                     [](const Finding& finding) { return finding.works; });
  print_line(text(working, " of ", findings.size(), " pairs work"));
}

/// A back end's own operations are the card's only as far as the level says: below that, the back
/// end runs them on the target's CPU.
const char* server_seen(const Route& route, Offload level) {
  if (level < (route.atomics > 0 ? Offload::atomics : Offload::transfers)) {
    return "cpu";
  }
  if (!route.uses_messages()) {
    return "card";
  }
  return route.uses_back_end() ? "both" : "cpu";
}

/// Collective.
void try_pattern(const Team& world, Workbench& bench, const Pattern& pattern) {
  constexpr std::size_t rounds = 8;
  const std::size_t room = bench.prepare(pattern, rounds);
  world.agree(pattern.name(), [&] {
    while (bench.is_origin() && bench.rounds_run() < room) {
      bench.run();
    }
  });
  world.agree(pattern.name(), [&] {
    if (bench.is_target()) {
      bench.inspect(room);
    }
    if (const std::optional<std::string>& problem = bench.problem()) {
      fail(ErrorCode::transport, *problem);
    }
  });
}

/// Tries each kind of operation from rank 0 on the first rank of another node.
void check_services(const Runtime& runtime) {
  const Team world = runtime.world();
  int target = 1;
  while (world.node_of(target) == world.node_of(0)) {
    ++target;
  }
  Workbench bench{runtime, 0, target, std::size_t{1} << 16};
  std::vector<std::vector<std::string>> rows{
      {"kind", "expected", "observed", "in", "native", "atomic", "batched", "messages"}};
  for (const auto& [service, name] : services) {
    const Pattern pattern = sample_of(service);
    const std::string_view expected = server_of(service, runtime.offload(), runtime.settings());
    // A run stays with the card for as long as the target has no core to answer with.
    const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds{2};
    const auto lacks_batches = [&] {
      return bench.is_origin() && bench.series().route.batched == 0 &&
             std::chrono::steady_clock::now() < limit;
    };
    do {
      try_pattern(world, bench, pattern);
    } while (world.broadcast(expected == "both" && lacks_batches(), 0));
    if (bench.is_origin()) {
      const Route route = bench.series().route;
      rows.push_back({std::string{name}, text(expected), server_seen(route, runtime.offload()),
                      pattern.name(), text(route.native), text(route.atomics), text(route.batched),
                      text(route.messages)});
    }
  }
  if (bench.is_origin()) {
    print_line(text("\nWho serves rank 0 at rank ", target, ", with offload ",
                    offload_name(runtime.offload()), ", and what rank 0 counted"));
    print_table(rows);
  }
}

} // namespace

bool check_pairs(int& argc, char**& argv) {
  const Runtime runtime{argc, argv};
  const Team world = runtime.world();
  const auto ranks = static_cast<std::size_t>(world.size());
  const Words window = Words::allocate(world, ranks, {.name = "farside-info"});

  // In each round every rank has one target and one origin, so the time grows with the ranks and
  // not with the pairs.
  std::vector<Finding> findings(ranks);
  for (int round = 0; round < world.size(); ++round) {
    const int target = (world.rank() + round) % world.size();
    findings[static_cast<std::size_t>(target)] = examine(window, world.rank(), target);
    world.barrier();
  }

  std::vector<HostName> host(1);
  host_name().copy(host[0].data(), host[0].size() - 1);
  const std::vector<HostName> hosts = gather(world, host);
  const std::vector<Finding> all = gather(world, findings);
  if (world.rank() == 0) {
    print_findings(all, hosts, runtime.network());
  }
  int works = static_cast<int>(
      std::all_of(all.begin(), all.end(), [](const Finding& finding) { return finding.works; }));
  MPI_Bcast(&works, 1, MPI_INT, 0, MPI_COMM_WORLD);
  if (works != 0 && world.node_count() > 1) {
    check_services(runtime);
  }
  return works != 0;
}

} // namespace farside::info
