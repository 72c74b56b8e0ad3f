#include <farside/c/runtime.h>

#include "c/handles.hpp"

#include <farside/memory.hpp>
#include <farside/runtime.hpp>

#include <bit>
#include <memory>

using namespace farside;
using namespace farside::c;

struct farside_runtime {
  Runtime runtime;
};

namespace {

/// The C struct is its size and then the C++ one, field for field.
struct SizedStats {
  std::size_t struct_size;
  Stats stats;
};

const Runtime& runtime_of(const farside_runtime* handle) {
  return required(handle, "runtime")->runtime;
}

void copy_text(const std::string& string, char* buffer, std::size_t size, std::size_t* needed) {
  if (needed != nullptr) {
    *needed = string.size() + 1;
  }
  if (string.size() >= size) {
    fail(ErrorCode::invalid_argument, "the buffer has ", size, " bytes, but the text needs ",
         string.size() + 1);
  }
  std::memcpy(required(buffer, "buffer"), string.c_str(), string.size() + 1);
}

void report(bool* happened, bool value) noexcept {
  if (happened != nullptr) {
    *happened = value;
  }
}

} // namespace

farside_status farside_runtime_start(int* argc, char*** argv, const farside_settings* settings,
                                     farside_runtime** runtime) {
  return deliver_handle(runtime, "runtime", [&] {
    int no_count = 0;
    char** no_words = nullptr;
    const bool given = argc != nullptr && argv != nullptr;
    return Runtime{given ? *argc : no_count, given ? *argv : no_words, settings_of(settings)};
  });
}

farside_status farside_runtime_start_on(MPI_Comm world, const farside_settings* settings,
                                        farside_runtime** runtime) {
  return deliver_handle(runtime, "runtime", [&] { return Runtime{world, settings_of(settings)}; });
}

farside_status farside_runtime_start_local(const farside_settings* settings,
                                           farside_runtime** runtime) {
  return deliver_handle(runtime, "runtime", [&] { return Runtime::local(settings_of(settings)); });
}

farside_status farside_runtime_shutdown(farside_runtime* runtime) {
  const std::unique_ptr<farside_runtime> owner{runtime};
  return guarded([&] { required(runtime, "runtime")->runtime.shutdown(); });
}

void farside_runtime_abandon(farside_runtime* runtime) {
  // Unwinding is how a Runtime learns that it must not wait.
  try {
    const std::unique_ptr<farside_runtime> owner{runtime};
    throw std::exception{};
  } catch (const std::exception&) {
    return;
  }
}

farside_status farside_runtime_world(const farside_runtime* runtime, farside_team** team) {
  return deliver_handle(team, "team", [&] { return runtime_of(runtime).world(); });
}

farside_status farside_runtime_team(const farside_runtime* runtime, MPI_Comm communicator,
                                    farside_team** team) {
  return deliver_handle(team, "team", [&] { return runtime_of(runtime).team(communicator); });
}

farside_status farside_runtime_context(const farside_runtime* runtime, farside_context** context) {
  return deliver_handle(context, "context", [&] { return runtime_of(runtime).context(); });
}

farside_status farside_runtime_progress(const farside_runtime* runtime, bool* happened) {
  return guarded([&] { report(happened, runtime_of(runtime).progress()); });
}

farside_status farside_runtime_has_progress_thread(const farside_runtime* runtime, bool* has) {
  return deliver(has, "has", [&] { return runtime_of(runtime).has_progress_thread(); });
}

farside_status farside_runtime_set_idle_hook(const farside_runtime* runtime, void (*hook)(void*),
                                             void* argument) {
  return guarded([&] { runtime_of(runtime).set_idle_hook(hook, argument); });
}

farside_status farside_runtime_settings(const farside_runtime* runtime,
                                        farside_settings** settings) {
  return deliver_handle(settings, "settings", [&] { return runtime_of(runtime).settings(); });
}

farside_status farside_runtime_network(const farside_runtime* runtime, char* buffer, size_t size,
                                       size_t* needed) {
  return guarded([&] { copy_text(runtime_of(runtime).network(), buffer, size, needed); });
}

farside_status farside_runtime_offload(const farside_runtime* runtime, farside_offload* level) {
  static_assert(FARSIDE_OFFLOAD_NONE == static_cast<int>(Offload::none) &&
                FARSIDE_OFFLOAD_COHERENT_ATOMICS == static_cast<int>(Offload::coherent_atomics));
  return deliver(level, "level",
                 [&] { return static_cast<farside_offload>(runtime_of(runtime).offload()); });
}

farside_status farside_runtime_stats(const farside_runtime* runtime, farside_stats* stats) {
  return guarded([&] {
    const SizedStats sized{struct_size(stats, "stats"), runtime_of(runtime).stats()};
    std::memset(stats, 0, sized.struct_size);
    std::memcpy(stats, &sized, std::min(sized.struct_size, sizeof sized));
  });
}

farside_status farside_stats_to_string(const farside_stats* stats, char* buffer, size_t size,
                                       size_t* needed) {
  return guarded([&] {
    const auto sized = std::bit_cast<SizedStats>(read_struct(stats, "stats"));
    copy_text(to_string(sized.stats), buffer, size, needed);
  });
}

void farside_team_release(farside_team* team) { delete team; }

int farside_team_rank(const farside_team* team) {
  return team != nullptr ? team->team.rank() : no_rank;
}

int farside_team_size(const farside_team* team) { return team != nullptr ? team->team.size() : 0; }

int farside_team_node_count(const farside_team* team) {
  return team != nullptr ? team->team.node_count() : 0;
}

farside_status farside_team_node_of(const farside_team* team, int rank, int* node) {
  return deliver(node, "node", [&] { return team_of(team).node_of(rank); });
}

farside_status farside_team_find_lost(const farside_team* team, int* rank) {
  return deliver(rank, "rank", [&] { return team_of(team).find_lost(); });
}

farside_status farside_team_subset(const farside_team* team, const int* ranks, size_t count,
                                   uint64_t tag, farside_team** part) {
  return deliver_handle(part, "part",
                        [&] { return team_of(team).subset(array(ranks, count, "ranks"), tag); });
}

farside_status farside_team_barrier(const farside_team* team) {
  return guarded([&] { team_of(team).barrier(); });
}

farside_status farside_team_split(const farside_team* team, int color, int key,
                                  farside_team** part) {
  return deliver_handle(part, "part", [&] { return team_of(team).split(color, key); });
}

farside_status farside_team_split_by_node(const farside_team* team, farside_team** part) {
  return deliver_handle(part, "part", [&] { return team_of(team).split_by_node(); });
}

farside_status farside_team_split_by_numa(const farside_team* team, farside_team** part) {
  return deliver_handle(part, "part", [&] { return team_of(team).split_by_numa(); });
}

farside_status farside_team_allgather(const farside_team* team, const void* mine, size_t bytes,
                                      void* all) {
  return guarded([&] {
    const std::size_t total = bytes_in(static_cast<std::size_t>(team_of(team).size()), bytes);
    team->team.allgather_bytes(readable(mine, bytes), writable(all, total));
  });
}

farside_status farside_team_agree(const farside_team* team, const char* step, farside_step work,
                                  void* argument) {
  return guarded([&] {
    team_of(team).agree(step != nullptr ? step : "running a step",
                        [&] { run_step(work, argument); });
  });
}

void farside_context_release(farside_context* context) { delete context; }

farside_status farside_context_progress(const farside_context* context, bool* happened) {
  return guarded([&] { report(happened, required(context, "context")->context.progress()); });
}

farside_status farside_allocate_memory(size_t bytes, size_t alignment, void** memory) {
  return deliver(memory, "memory", [&] {
    return alignment != 0 ? allocate_memory(bytes, alignment) : allocate_memory(bytes);
  });
}

farside_status farside_free_memory(void* memory) {
  return guarded([&] { free_memory(memory); });
}

bool farside_owns_memory(const void* memory) { return owns_memory(memory); }

farside_status farside_share_globals() { return guarded(share_globals); }
