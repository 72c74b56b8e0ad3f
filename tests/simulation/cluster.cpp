#include "cluster.hpp"

#include "bootstrap/topology.hpp"
#include "core/first_error.hpp"
#include "runtime/process.hpp"
#include "team/handles.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

namespace farside::simulation {
namespace {

using detail::Access;
using detail::Process;

/// Only a loop that takes no step can use that up.
constexpr rlim_t most_seconds = 1800;

std::string contents_of(const Descriptor& file) {
  std::string all(static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END)), '\0');
  if (::pread(file.get(), all.data(), all.size(), 0) != std::ssize(all)) {
    fail(ErrorCode::system, "cannot read a run's output: ", errno_text(errno));
  }
  return all;
}

} // namespace

std::vector<int> place(int ranks, int per_node, Placement placement, std::uint64_t seed) {
  const int count = (ranks + per_node - 1) / per_node;
  std::vector<int> nodes;
  nodes.reserve(static_cast<std::size_t>(ranks));
  Dice dice{seed};
  for (int rank = 0; rank < ranks; ++rank) {
    nodes.push_back(placement == Placement::round_robin ? rank % count : rank / per_node);
    if (placement == Placement::random) {
      std::swap(nodes.back(), nodes[dice.below(nodes.size())]);
    }
  }
  return nodes;
}

Cluster::Cluster(Setup setup)
    : scheduler{static_cast<int>(setup.nodes.size()), setup.seed, setup.temper},
      fabric{scheduler, setup.nodes, setup.fabric}, lookout{scheduler,
                                                            static_cast<int>(setup.nodes.size()),
                                                            setup.fabric.latency,
                                                            setup.note_losses},
      launcher{scheduler, setup.nodes}, setup_{std::move(setup)} {
  setup_.settings.yield = Switch::on;
}

void Cluster::run(const std::function<void()>& program, Time limit) {
  for (int rank = 0; rank < size(); ++rank) {
    running_.insert(rank);
    scheduler.spawn(rank, [this, &program, rank] {
      program();
      strike_off(rank);
    });
  }
  if (!scheduler.run([this] { return running_.empty(); }, scheduler.now() + limit)) {
    std::vector<int> stuck;
    std::ranges::remove_copy_if(running_, std::back_inserter(stuck),
                                [this](int rank) { return meeting_.contains(rank); });
    condemn(text("a hang, of rank ", team::list_ranks(stuck)));
  }
}

void Cluster::kill(int rank, bool and_host) {
  const auto node_of = [this](int some) { return setup_.nodes[static_cast<std::size_t>(some)]; };
  for (int each = 0; each < size(); ++each) {
    if (each == rank || (and_host && node_of(each) == node_of(rank))) {
      scheduler.kill(each);
      lookout.end(each, and_host);
      strike_off(each);
    }
  }
}

void Cluster::strike_off(int rank) {
  running_.erase(rank);
  meeting_.erase(rank);
  end_meeting_if_full();
}

void Cluster::end_meeting_if_full() {
  if (!meeting_.empty() && meeting_.size() == running_.size()) {
    ++meetings_;
    for (const auto& [rank, fiber] : std::exchange(meeting_, {})) {
      scheduler.wake(*fiber);
    }
  }
}

Cluster::Member::Member(Cluster& cluster)
    : cluster_{cluster}, process_{std::make_shared<Process>(
                             cluster.setup_.settings, std::nullopt,
                             static_cast<transport::Platform&>(cluster))} {
  Launcher::Member bootstrap{cluster.launcher};
  try {
    world_ = Access::wrap<Team>(Process::make_team(process_.get(), bootstrap));
  } catch (const Error&) {
    process_->stop();
    throw;
  }
}

Cluster::Member::~Member() {
  if (process_) {
    FirstError{}.run([this] { process_->end_windows(true); });
    process_->stop();
  }
}

Context Cluster::Member::context() const {
  return Access::wrap<Context>(std::make_shared<detail::ContextLease>(process_));
}

Stats Cluster::Member::stats() const { return process_->stats(); }

void Cluster::Member::meet(bool polls) {
  Scheduler& fibers = cluster_.scheduler;
  {
    const Charge nobodys;
    cluster_.meeting_[fibers.rank()] = &fibers.fiber();
    cluster_.end_meeting_if_full();
  }
  transport::Engine& engine = process_->engine();
  for (++meetings_; cluster_.meetings_ != meetings_;) {
    if (engine.has_progress_thread() && !polls) {
      fibers.doze(never);
    } else if (!engine.progress(engine.first_worker())) {
      fibers.yield();
    }
  }
}

void Cluster::Member::shutdown() {
  FirstError errors;
  errors.run([this] { process_->end_windows(false); });
  process_->finish_profile(Access::state(*world_).get(), false);
  errors.run([this] { Access::state(*world_)->barrier("shutdown"); });
  std::exchange(process_, nullptr)->stop();
  errors.rethrow();
}

std::optional<Bytes> isolate(const std::function<Bytes()>& work, std::string& log) {
  (void)bootstrap::numa_node(); // each run would load the topology anew
  const Descriptor printed = create_shared_file("log", 0);
  const Descriptor result = create_shared_file("result", 0);
  (void)std::fflush(nullptr);
  const pid_t child = ::fork();
  if (child == 0) {
    ::dup2(printed.get(), STDERR_FILENO);
    rlimit limit{most_seconds, most_seconds};
    ::setrlimit(RLIMIT_CPU, &limit);
    ::getrlimit(RLIMIT_NOFILE, &limit); // each node's leader holds a file while a window is made
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
    const Bytes bytes = work();
    ::_exit(::write(result.get(), bytes.data(), bytes.size()) == std::ssize(bytes) ? 0 : 1);
  }
  int status = 0;
  if (child < 0 || ::waitpid(child, &status, 0) != child) {
    fail(ErrorCode::system, "cannot run a process: ", errno_text(errno));
  }
  log = contents_of(printed);
  if (WIFSIGNALED(status)) {
    log += text("VERDICT: a crash, by signal ", WTERMSIG(status), "\n");
  }
  const std::string bytes = contents_of(result);
  return status == 0 ? std::optional{copy_bytes(std::as_bytes(std::span{bytes}))} : std::nullopt;
}

} // namespace farside::simulation
