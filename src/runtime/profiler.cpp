#include "runtime/profiler.hpp"

#include "core/os/replace_file.hpp"
#include "core/os/writable.hpp"
#include "profile/format.hpp"
#include "profile/summary.hpp"
#include "team/handles.hpp"

#include <fcntl.h>
#include <sys/file.h>

namespace farside::detail {
namespace {

constexpr const char* profile_variable = "FARSIDE_PROFILE";

/// In a binomial tree, so that no rank hears from more than log P others. True at the root. A
/// rank that is lost takes its branch with it.
bool merge_along_tree(const TeamState& team, profile::Profile& own) {
  constexpr const char* call = "gathering the profile";
  const team::Roster& roster = team.roster();
  const team::Subject subject{text("a team of ", roster.size())};
  const team::Courier courier{
      team.engine(), roster, digest_of(ByteWriter{}.value(team.id()).string(call).take()), subject};
  for (std::int64_t step = 1; step < roster.size(); step *= 2) {
    if ((roster.rank & step) != 0) {
      const std::string lines = to_text(own);
      courier.send(static_cast<int>(roster.rank - step), team::Tag::gather,
                   std::as_bytes(std::span{lines}));
      return false;
    }
    if (roster.rank + step >= roster.size()) {
      continue;
    }
    if (const auto letter =
            courier.receive(static_cast<int>(roster.rank + step), team::Tag::gather, call)) {
      const profile::Profile theirs =
          profile::from_text({reinterpret_cast<const char*>(letter->data()), letter->size()});
      if (theirs.ranks == own.ranks) { // else they were spawned, and their numbers mean otherwise
        own.merge(theirs);
      }
    }
  }
  return true;
}

} // namespace

void Profiler::join(const std::shared_ptr<TeamState>& team, const bootstrap::Bootstrap& bootstrap) {
  const bootstrap::Place in_job = bootstrap.place_in_job();
  const bool spans_job = team->roster().size() == in_job.size;
  const auto prepare = [&] {
    const std::scoped_lock lock{mutex_};
    if (!place_) {
      path_ = std::filesystem::absolute(path_); // the program may change its folder
      if (bootstrap.is_spawned()) {             // it has its parent's setting
        path_ += text(".job", ::getpid());
      }
      recorder_.begin(static_cast<profile::Count>(in_job.rank),
                      static_cast<profile::Count>(in_job.size));
      place_ = in_job;
    }
    if (!job_ && spans_job && team->roster().rank == 0) {
      open();
    } else if (!job_ && !spans_job && in_job.rank == 0) { // other hosts may never have to write
      require_writable(path_, profile_variable);
    }
  };
  Access::wrap<Team>(team).agree("opening the profile", std::cref(prepare));
  if (const std::scoped_lock lock{mutex_}; spans_job && !job_ && !is_finished_) {
    job_ = team;
  }
}

void Profiler::open() {
  // An earlier profile stays as it is until there is a new one.
  file_ = Descriptor{::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)};
  if (!file_) {
    fail(ErrorCode::invalid_setting, profile_variable, " is \"", path_,
         "\", which cannot be written: ", errno_text(errno));
  }
  // Another job may be running with the same setting.
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    path_ += text(".job", ::getpid());
    open();
  }
}

void Profiler::add(WindowState& window) noexcept {
  FirstError{}.run([&] {
    WindowParts& parts = window.parts;
    profile::WindowRow row;
    row.dialect = parts.health.vocabulary.dialect();
    std::map<profile::Count, profile::Volume> flows;
    parts.fast_paths.tallies()->for_each([&](std::size_t segment, const DirectTally& tally) {
      profile::Sizes sizes{.bytes = tally.bytes};
      std::ranges::copy(tally.operations, sizes.operations.begin());
      row.direct += sizes;
      if (sizes.bytes != 0) {
        flows[window.job_ranks.of(parts.segments.first + static_cast<int>(segment))] +=
            sizes.total();
      }
    });
    parts.ports.for_each([&](const Port& port) {
      const std::scoped_lock lock{port.worker().lock};
      row.sent += port.flows()->sizes;
      row.batches += port.flows()->batches;
      for (const auto& [rank, flow] : port.flows()->by_rank) {
        flows[window.job_ranks.of(rank)] += flow.volume;
      }
    });
    recorder_.add_window(*parts.observers.log, parts.health.title(), row, flows);
  });
}

bool Profiler::needs_more_than(const TeamState& team) {
  const std::scoped_lock lock{mutex_};
  return job_ && job_->roster().size() > team.roster().size();
}

void Profiler::finish(const TeamState* world, bool alone) noexcept try {
  const std::scoped_lock lock{mutex_};
  const std::shared_ptr<TeamState> job = std::exchange(job_, nullptr); // which holds its Process
  if (std::exchange(is_finished_, true) || !place_) {
    return;
  }
  profile::Profile whole = recorder_.finish();
  const TeamState* const team = alone ? nullptr : job ? job.get() : world;
  if (team == nullptr || merge_along_tree(*team, whole)) {
    write(whole, team != nullptr);
  }
} catch (const std::exception& error) {
  warn(text("the profile is lost: ", error.what()));
}

void Profiler::write(const profile::Profile& whole, bool summarizes) {
  if (summarizes) {
    (void)std::fputs(summary_of(whole).c_str(), stderr);
  }
  const Descriptor claim = std::move(file_);
  const std::string path = claim && summarizes ? path_ : text(path_, ".", place_.value().rank);
  replace_file(path, to_text(whole));
  if (summarizes) {
    print_line({"\n  For pictures: farside-profile --html PAGE --trace TIMELINE ", path});
  } else {
    print_line({"farside profile: wrote one rank's part to ", path,
                "; farside-profile merges the ranks' files"});
  }
}

} // namespace farside::detail
