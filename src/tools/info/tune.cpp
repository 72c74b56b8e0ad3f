// farside-info --tune. Rank 0 is the origin and prints, and rank 1 is the target. They tell each
// other where they are through MPI, so that the target can keep out of farside.

#include "tools/info/info.hpp"

#include "core/text.hpp"
#include "tools/info/advice.hpp"
#include "tools/info/deadline.hpp"
#include "tools/info/workbench.hpp"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

namespace farside::info {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int origin_rank = 0;
constexpr int target_rank = 1;
constexpr std::size_t window_words = std::size_t{1} << 20;
constexpr std::size_t least_rounds = 3;
constexpr std::size_t rounds_at_most = 1000;
/// How long the target keeps out of farside, besides ten times what a round took with its help.
constexpr auto patience = 200ms;
/// The same where the card should do the work, so that a busy machine does not give a wrong "no".
constexpr auto patience_with_card = 2000ms;

int own_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

void tell_other(const std::string& message) {
  MPI_Send(message.data(), static_cast<int>(message.size()), MPI_CHAR, 1 - own_rank(), 0,
           MPI_COMM_WORLD);
}

bool other_has_told() {
  int arrived = 0;
  MPI_Iprobe(1 - own_rank(), 0, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE);
  return arrived != 0;
}

std::string hear_other() {
  MPI_Status status;
  int size = 0;
  MPI_Probe(1 - own_rank(), 0, MPI_COMM_WORLD, &status);
  MPI_Get_count(&status, MPI_CHAR, &size);
  std::string message(static_cast<std::size_t>(size), ' ');
  MPI_Recv(message.data(), size, MPI_CHAR, 1 - own_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return message;
}

/// Has each rank print a line, through rank 0.
void print_both(const std::string& line) {
  if (own_rank() == target_rank) {
    tell_other(line);
  } else {
    print_line("  rank 0: " + line);
    print_line("  rank 1: " + hear_other());
  }
}

/// One start of the runtime, with one choice of settings.
class Pass {
public:
  explicit Pass(const Settings& settings)
      : runtime_{MPI_COMM_WORLD, settings}, bench_{runtime_, origin_rank, target_rank,
                                                   window_words} {}

  /// Runs rounds for `time`, while the target serves. The result is the origin's.
  Series measure(const Pattern& pattern, Clock::duration time) {
    const std::size_t room = bench_.prepare(pattern, rounds_at_most);
    if (bench_.is_target()) {
      bench_.inspect(std::stoul(serve_until_told()));
      return {};
    }
    for (const auto end = Clock::now() + time;
         bench_.rounds_run() < room &&
         (bench_.rounds_run() < least_rounds || Clock::now() < end);) {
      bench_.run();
    }
    tell_other(text(bench_.rounds_run()));
    return bench_.series();
  }

  /// Whether a second round completes while the target makes no call. It gives in after a while.
  bool completes_alone(const Pattern& pattern) {
    const auto start = Clock::now();
    bench_.prepare(pattern, 2);
    if (bench_.is_origin()) {
      bench_.run();
      tell_other("ready");
      serve_until_told();
      bench_.run();
      tell_other("done");
      return serve_until_told() == "in time";
    }
    serve_until_told();
    const bool is_cards =
        server_of(pattern.service, runtime_.offload(), runtime_.settings()) == "card";
    const auto limit =
        Clock::now() + (is_cards ? patience_with_card : patience) + 10 * (Clock::now() - start);
    tell_other("away");
    bool in_time = false;
    while (!in_time && Clock::now() < limit) {
      std::this_thread::sleep_for(1ms);
      in_time = other_has_told();
    }
    serve_until_told();
    bench_.inspect(2);
    tell_other(in_time ? "in time" : "late");
    return in_time;
  }

  /// What either rank found wrong with the last pattern. The result is the origin's.
  std::string problem() {
    if (bench_.is_target()) {
      tell_other(bench_.problem().value_or(""));
      return {};
    }
    return bench_.problem().value_or(serve_until_told());
  }

private:
  /// Makes no call into farside if the message is there already.
  std::string serve_until_told() {
    constexpr int polls_for_each_probe = 16;
    while (!other_has_told()) {
      for (int poll = 0; poll < polls_for_each_probe; ++poll) {
        runtime_.progress();
        if (bench_.is_target()) {
          bench_.watch();
        }
      }
      std::this_thread::yield();
    }
    return hear_other();
  }

  Runtime runtime_;
  Workbench bench_;
};

std::string cell_of(const Series& series) {
  const Route& route = series.route;
  const char* const mark = !route.uses_messages() ? "n" : (route.uses_back_end() ? "nb" : "b");
  std::array<char, 32> cell{};
  (void)std::snprintf(cell.data(), cell.size(), "%10.2f %s", series.microseconds, mark);
  return cell.data();
}

class Tuning {
public:
  Tuning(const Settings& settings, std::chrono::duration<double> time, Deadline& deadline)
      : settings_{settings}, deadline_{deadline} {
    for (const Pattern& pattern : all_patterns()) {
      measurements_.push_back({pattern});
      rows_.push_back({pattern.name()});
    }
    time_each_ = std::chrono::duration_cast<Clock::duration>(time / (3 * measurements_.size()));
  }

  void measure() {
    Settings native = settings_;
    native.transfer = TransferMode::native;
    Settings batched = settings_;
    batched.transfer = TransferMode::batched;
    batched.offload = Offload::none;
    Settings unserved = settings_;
    unserved.progress_thread = false;

    describe_job();
    time("as set", settings_, &Measurement::as_set);
    time("native", native, &Measurement::native);
    time("batched", batched, &Measurement::batched);
    each_pattern("alone", unserved, [](Pass& pass, Measurement& one) {
      one.completes_alone = pass.completes_alone(one.pattern);
      return std::string{one.completes_alone ? "yes" : "no"};
    });
  }

  /// As far as it has come.
  void print_results() const {
    print_line("\nMicroseconds for a round with its flush or unlock, as the median of its rounds");
    std::vector<std::vector<std::string>> table{
        {"pattern", "    as set", "    native", "   batched", "alone"}};
    table.insert(table.end(), rows_.begin(), rows_.end());
    print_table(table);
    print_line("  n: by the back end's own writes, reads or atomics. b: by messages. nb: by both.\n"
               "  alone: completes while the target makes no calls and has no progress thread.");
    for (const std::string& problem : problems_) {
      print_line("WRONG: " + problem);
    }
  }

  void print_advice() const {
    print_line("\nSuggested settings");
    if (!is_right()) {
      print_line("  none, since some results were wrong. Please report that.");
      return;
    }
    const std::vector<Advice> advice = advise(measurements_, level_);
    for (const auto& [setting, reason] : advice) {
      print_line(text("  ", setting, "  # ", reason));
    }
    if (advice.empty()) {
      print_line(text("  none: the best threshold, FARSIDE_NATIVE_THRESHOLD=",
                      best_threshold(measurements_, level_), ", gains less than 10%"));
    }
    print_line("\nAll results were right.");
  }

  [[nodiscard]] bool is_right() const { return problems_.empty(); }

private:
  void describe_job() {
    deadline_.start("starting farside");
    const Runtime runtime{MPI_COMM_WORLD, settings_};
    if (runtime.world().node_count() != 2) {
      fail(ErrorCode::invalid_argument,
           "--tune needs its ranks on two nodes, as with mpirun -n 2 --map-by node");
    }
    level_ = runtime.offload();
    print_both(text(host_name(), ", ", runtime.network()));
    if (own_rank() == origin_rank) {
      print_line(text("  offload: ", offload_name(level_)));
    }
  }

  void time(const char* column, const Settings& settings, double Measurement::*field) {
    each_pattern(column, settings, [&](Pass& pass, Measurement& one) {
      const Series series = pass.measure(one.pattern, time_each_);
      one.*field = series.microseconds;
      one.batches_as_set |= field == &Measurement::as_set && series.route.batched > 0;
      return cell_of(series);
    });
  }

  /// Fills a column with what `cell` returns.
  template <class Cell> void each_pattern(const char* column, const Settings& settings, Cell cell) {
    deadline_.start(text("starting farside (", column, ")"));
    Pass pass{settings};
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      const std::string step = text(rows_[row][0], " (", column, ")");
      deadline_.start(step);
      rows_[row].push_back(cell(pass, measurements_[row]));
      if (const std::string problem = pass.problem(); !problem.empty()) {
        rows_[row].back() += " WRONG";
        problems_.push_back(text(step, ": ", problem));
      }
    }
    deadline_.start(text("shutting farside down (", column, ")"));
  }

  Settings settings_;
  Deadline& deadline_;
  Clock::duration time_each_{};
  Offload level_ = Offload::none;
  std::vector<Measurement> measurements_;
  std::vector<std::vector<std::string>> rows_;
  std::vector<std::string> problems_;
};

} // namespace

bool tune(int& argc, char**& argv, std::chrono::duration<double> time) {
  const Settings settings = with_environment();
  const std::vector<std::string> environment = network_variables();
  // They are in `settings` now, and would override what each pass chooses.
  for (const char* const name :
       {"FARSIDE_TRANSFER", "FARSIDE_OFFLOAD", "FARSIDE_PROGRESS_THREAD"}) {
    ::unsetenv(name);
  }
  // After the stall warning, which tells what the call waits for.
  const auto warning =
      settings.stall_warning > 0s ? settings.stall_warning : Settings{}.stall_warning;
  Deadline deadline{warning + std::chrono::ceil<std::chrono::milliseconds>(2s + time / 100)};

  int provided = 0;
  int ranks = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks != 2) {
    MPI_Finalize();
    fail(ErrorCode::invalid_argument, "--tune needs 2 ranks, not ", ranks,
         ", as with mpirun -n 2 --map-by node");
  }
  const bool prints = own_rank() == origin_rank;
  if (prints) {
    print_versions();
    print_line("\nNetwork");
  }
  Tuning tuning{settings, time, deadline};
  std::string failure;
  try {
    tuning.measure();
  } catch (const Error& error) {
    failure = text("rank ", own_rank(), ", ", deadline.step(), ": ", error.what());
  }
  // Only now, since probing loads back ends that the measurements should not share a process with.
  if (prints) {
    deadline.start("probing the back ends");
    print_surroundings(settings, environment);
    tuning.print_results();
  }
  if (!failure.empty()) {
    fail(ErrorCode::transport, failure); // MPI_Finalize would wait for a rank that may be stuck
  }
  if (prints) {
    tuning.print_advice();
  }
  deadline.start("ending MPI");
  MPI_Finalize();
  return tuning.is_right();
}

} // namespace farside::info
