#include "footprint.hpp"
#include "report.hpp"
#include "suite.hpp"

#include <mpi.h>

#include <algorithm>
#include <iomanip>
#include <iostream>

namespace bench {
namespace {

constexpr int wrong_data = 1;
constexpr int bad_usage = 2;
constexpr int failure = 3;

Suite suite_for(Api api) {
  if (api == Api::mpi) {
    return mpi_suite();
  }
#ifdef FARSIDE_BENCH_NATIVE
  if (api == Api::native) {
    return native_suite();
  }
#endif
#ifdef FARSIDE_BENCH_SHMEM
  if (api == Api::shmem) {
    return shmem_suite();
  }
#endif
  throw UsageError{"this copy was built without farside, and has no --api " +
                   std::string{name_of(api)}};
}

void print_help(Api api) {
  std::cout << usage() << "\nPatterns:\n" << std::left;
  for (const Pattern& pattern : suite_for(api).patterns) {
    std::cout << "  " << std::setw(20) << pattern.name << pattern.help << '\n';
  }
}

struct Task {
  Pattern pattern;
  const Options& options;
};

std::vector<Task> plan(const CommandLine& line, const Suite& suite) {
  std::vector<Task> tasks;
  for (const Options& options : line.runs) {
    for (const std::string& name : options.patterns) {
      const auto found = std::find_if(suite.patterns.begin(), suite.patterns.end(),
                                      [&](const Pattern& pattern) { return pattern.name == name; });
      if (found == suite.patterns.end()) {
        throw UsageError{"there is no pattern " + name + " for this API"};
      }
      if (name == "startup" && !tasks.empty()) {
        throw UsageError{"startup must be the first pattern of a launch"};
      }
      tasks.push_back({*found, options});
    }
  }
  return tasks;
}

std::vector<std::size_t> sizes_of(const Task& task) {
  const Axis& axis = task.pattern.axis;
  if (axis.granule == 0) {
    return {axis.smallest};
  }
  const auto round_up = [&](std::size_t size) {
    return (size + axis.granule - 1) / axis.granule * axis.granule;
  };
  const Options& options = task.options;
  const std::size_t largest =
      round_up(options.largest.value_or(std::max(axis.largest, options.smallest.value_or(0))));
  std::vector<std::size_t> sizes;
  for (std::size_t size = round_up(options.smallest.value_or(std::min(axis.smallest, largest)));
       size <= largest; size *= axis.factor) {
    sizes.push_back(size);
  }
  return sizes;
}

/// Returns whether all data was right.
bool run_task(const CommandLine& line, const Task& task, World& world, Beginning beginning) {
  Report report{line, task.options, task.pattern, world.size()};
  bool valid = true;
  for (const std::size_t size : sizes_of(task)) {
    Reading reading = task.pattern.run({world, task.options, size, beginning});
    reading.valid = world.largest(reading.valid ? 0 : 1) == 0;
    valid = valid && reading.valid;
    if (world.rank() == 0) {
      report.add(size, reading);
    }
  }
  if (world.rank() == 0) {
    report.finish();
  }
  return valid;
}

/// MPI pays for thread safety, so it is asked for only where a pattern needs it.
void start_mpi(const CommandLine& line) {
  const bool threaded =
      line.api == Api::mpi && std::any_of(line.runs.begin(), line.runs.end(), [](const auto& run) {
        return std::count(run.patterns.begin(), run.patterns.end(), "message_rate") > 0;
      });
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  if (threaded && provided != MPI_THREAD_MULTIPLE) {
    throw UsageError{"message_rate needs MPI_THREAD_MULTIPLE, which this MPI lacks"};
  }
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks < 2) {
    throw UsageError{"two ranks or more are needed: start it with mpirun -n 2"};
  }
}

int run(const CommandLine& line) {
  const Suite suite = suite_for(line.api);
  const std::vector<Task> tasks = plan(line, suite);
  start_mpi(line);
  MPI_Barrier(MPI_COMM_WORLD);
  const Word resident = resident_bytes();
  MPI_Barrier(MPI_COMM_WORLD);
  const Beginning beginning{Clock::now(), resident};
  const std::unique_ptr<World> world = suite.start();
  if (line.csv && world->rank() == 0) {
    Report::begin_csv();
  }
  bool valid = true;
  for (const Task& task : tasks) {
    valid = run_task(line, task, *world, beginning) && valid;
  }
  return valid || !line.validate ? 0 : wrong_data;
}

/// Every rank has the same complaint, and the first one says it.
void complain(const UsageError& error) {
  int started = 0;
  MPI_Initialized(&started);
  if (started == 0) {
    MPI_Init(nullptr, nullptr);
  }
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    std::cerr << "farside-bench: " << error.what() << ". See --help.\n";
  }
}

} // namespace
} // namespace bench

int main(int argc, char** argv) {
  int status = bench::bad_usage;
  try {
    const bench::CommandLine line = bench::parse({argv + 1, argv + argc});
    if (line.help) {
      bench::print_help(line.api);
      return 0;
    }
    status = bench::run(line);
  } catch (const bench::UsageError& error) {
    bench::complain(error);
  } catch (const std::exception& error) {
    std::cerr << "farside-bench: " << error.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, bench::failure);
  }
  MPI_Finalize();
  return status;
}
