#include "shmem/job/job.hpp"

#include "core/first_error.hpp"
#include "core/front_end/calls.hpp"
#include "shmem/job/executable.hpp"

#include <algorithm>
#include <cstdio>

namespace farside::shmem {
namespace {

/// Before `main`, when no other thread can be using the variables. A failure comes again in
/// shmem_init, which can report it.
[[gnu::constructor]] void share_globals_early() { FirstError{}.run(share_globals); }

WindowOptions window_options() {
  // Every atomic of the standard is one of these, on the bits of its type.
  const DeclaredAtomics atomics{
      {ElementType::uint32, ElementType::uint64},
      {Op::sum, Op::bit_and, Op::bit_or, Op::bit_xor, Op::replace, Op::no_op},
      true};
  return {.name = "symmetric memory",
          .alignment = heap_alignment,
          .nic_atomics = atomics,
          .favors_single_atomics = true,
          .on_demand = true,
          .globals = true};
}

void set_up(Job& job) {
  const Team& world = job.world;
  world.agree("reading the environment", [&] { job.environment = Environment::read(); });
  const std::uint64_t executable = executable_digest();
  std::array most{std::uint64_t{job.environment.heap_bytes}, executable, ~executable};
  world.allreduce(max, most, most);
  job.environment.heap_bytes = most[0];
  if (most[1] != ~most[2]) {
    job.executables = world.allgather(executable);
  }
  try {
    job.heap = Heap{world, job.environment.heap_bytes, window_options()};
  } catch (const Error& error) {
    throw blame(error.rank(), error.code(), error.what(), " (SHMEM_SYMMETRIC_SIZE is ",
                job.environment.heap_bytes, ")");
  }
  detail::set_dialect(job.heap, Dialect::openshmem);
  job.world_team.team = world;
  job.shared_team.team = world.split_by_node();
  job.notices = RawWindow::allocate(world, 0, {.name = "notices"});
  world.agree("starting OpenSHMEM", [&] {
    for (int pe = 0; pe < world.size(); ++pe) {
      if (world.node_of(pe) == world.node_of(world.rank())) {
        job.shared_team.pes.push_back(pe);
      }
    }
    job.end_watch.emplace(job.notices);
  });
}

void introduce(const Job& job) {
  const auto& [prints_version, prints_info, debugs, heap_bytes] = job.environment;
  std::string words;
  if (job.world.rank() == 0 && (prints_version || prints_info)) {
    words = text(SHMEM_VENDOR_STRING, ", OpenSHMEM ", SHMEM_MAJOR_VERSION, ".", SHMEM_MINOR_VERSION,
                 "\n", prints_info ? job.environment.describe() : "");
  }
  if (debugs) {
    std::size_t globals = 0;
    for (const GlobalPages& pages : job.heap.globals()) {
      globals += pages.memory.size();
    }
    words += text("farside: PE ", job.world.rank(), " of ", job.world.size(), " is on node ",
                  job.world.node_of(job.world.rank()), " with a heap of ", heap_bytes,
                  " bytes and ", globals, " of global variables; network ", job.runtime.network(),
                  ", atomics by the ", job.heap.uses_nic_atomics() ? "card" : "CPU", "\n");
  }
  (void)std::fputs(words.c_str(), stderr);
}

} // namespace

constinit Job* running_job = nullptr;
farside_shmem_context default_context;

// Never destroyed, since an exit handler may need them.
Handles<farside_shmem_team>& team_handles() {
  static auto* const handles = new Handles<farside_shmem_team>;
  return *handles;
}
Handles<farside_shmem_context>& context_handles() {
  static auto* const handles = new Handles<farside_shmem_context>;
  return *handles;
}

void Job::start() {
  auto job = std::make_unique<Job>();
  try {
    set_up(*job);
  } catch (const Error& error) {
    // All PEs are here, so they can end in order; but not while an exception unwinds.
    job.reset();
    throw Error{error};
  }
  const std::span<const GlobalPages> globals = job->heap.globals();
  symmetric.heap = job->heap.local().data();
  symmetric.globals = globals.empty() ? GlobalPages{} : globals.front();
  default_context.view = job->heap;
  default_context.size = static_cast<unsigned>(job->world.size());
  running_job = job.release();
  introduce(*running_job);
}

void Job::stop() {
  const std::unique_ptr<Job> job{std::exchange(running_job, nullptr)};
  job->heap.free();
  job->end_watch.reset();
  job->notices.free();

  for (auto* context : context_handles().those_that([](auto& each) { return each.size != 0; })) {
    context_handles().give_back(*context);
  }
  for (auto* team : team_handles().those_that([](auto& each) { return each.team.has_value(); })) {
    team_handles().give_back(*team);
  }
  default_context.view = RawWindow{};
  default_context.size = 0;
  default_context.is_batching = false;
  symmetric.heap_used = 0;
  symmetric.globals = {};
  job->runtime.shutdown();
}

void refuse_without_job() {
  fail(ErrorCode::invalid_argument, "OpenSHMEM is not running: call shmem_init first");
}

farside_shmem_team& team_of(shmem_team_t handle) {
  Job& running = job();
  if (handle == SHMEM_TEAM_WORLD || handle == SHMEM_TEAM_SHARED) {
    return handle == SHMEM_TEAM_WORLD ? running.world_team : running.shared_team;
  }
  if (handle == SHMEM_TEAM_INVALID || !handle->team) {
    fail(ErrorCode::invalid_argument, "the team ",
         handle == SHMEM_TEAM_INVALID ? "is SHMEM_TEAM_INVALID" : "has been destroyed");
  }
  return *handle;
}

farside_shmem_context& live_context_of(shmem_ctx_t handle) {
  farside_shmem_context& context = context_of(handle);
  if (context.size == 0) {
    refuse_pe(context, 0);
  }
  return context;
}

void refuse_pe(const farside_shmem_context& context, int pe) {
  (void)job();
  if (context.size == 0) {
    fail(ErrorCode::invalid_argument, "the context has been destroyed");
  }
  fail(ErrorCode::invalid_argument, "there is no PE ", pe, " in ",
       context.team == SHMEM_TEAM_WORLD ? "a job" : "the context's team", " of ", context.size);
}

} // namespace farside::shmem
