#include "shmem/calls/collectives.hpp"

#include "shmem/calls/sides.hpp"
#include "shmem/job/job.hpp"

#include <algorithm>
#include <numeric>

namespace farside::shmem {
namespace {

std::span<const std::byte> readable(const void* memory, std::size_t bytes) noexcept {
  return {static_cast<const std::byte*>(memory), bytes};
}
std::span<std::byte> writable(void* memory, std::size_t bytes) noexcept {
  return {static_cast<std::byte*>(memory), bytes};
}

/// Made on first use, by the set's PEs alone.
const Team& team_behind(const ActiveSet& set) {
  Job& running = job();
  const std::uint64_t work_array = offset_of(set.work_array, sizeof(long));
  const std::tuple key{work_array, set.start, set.log_stride, set.size};
  auto& [mutex, teams] = running.active_sets;
  {
    const std::scoped_lock lock{mutex};
    if (const auto found = teams.find(key); found != teams.end()) {
      return found->second;
    }
  }
  const std::int64_t stride = std::int64_t{1} << std::clamp(set.log_stride, 0, 31);
  const int own = running.world.rank();
  const auto refuse = [&](const std::string& flaw) {
    fail(ErrorCode::invalid_argument, "the active set of ", set.size, " PEs from ", set.start,
         " with a logPE_stride of ", set.log_stride, flaw);
  };
  if (set.start < 0 || set.log_stride < 0 || set.size < 1 ||
      set.start + (set.size - 1) * stride >= running.world.size()) {
    refuse(text(" does not fit a job of ", running.world.size()));
  }
  if (own < set.start || (own - set.start) % stride != 0 ||
      (own - set.start) / stride >= set.size) {
    refuse(" lacks this PE");
  }
  std::vector<int> pes;
  pes.reserve(static_cast<std::size_t>(set.size));
  for (int index = 0; index < set.size; ++index) {
    pes.push_back(static_cast<int>(set.start + index * stride));
  }
  Team team = running.world.subset(pes, work_array);
  const std::scoped_lock lock{mutex};
  return teams.emplace(key, std::move(team)).first->second;
}

template <class Work> int together(const Party& party, Work work) noexcept {
  if (const ActiveSet* const set = std::get_if<ActiveSet>(&party.members)) {
    or_end(party.call, [&] { work(team_behind(*set)); });
    return 0;
  }
  return or_status(party.call,
                   [&] { work(team_of(std::get<shmem_team_t>(party.members)).team.value()); });
}

/// Runs what comes before a collective. If that fails, so does the others' call.
template <class Work> void prepare(const Team& team, Work work) {
  try {
    work();
  } catch (const Error& error) {
    team.veto(error);
  } catch (const std::bad_alloc&) {
    team.veto(out_of_memory_error);
  }
}

void check_sides(const Team& team, Extent dest, Extent source) {
  prepare(team, [&] {
    dest.check();
    source.check_readable();
  });
}

/// The standard asks only for the default context. But where no operation waits in a batch,
/// programs get away with counting on the others too, and some do.
void complete_and_meet(const Team& team) {
  job().heap.flush_contexts();
  team.barrier();
}

std::size_t pes_in(const Team& team) noexcept { return static_cast<std::size_t>(team.size()); }

void gather(const Team& team, void* dest, const void* source,
            const std::vector<std::size_t>& sizes) {
  const std::size_t total =
      std::accumulate(sizes.begin(), sizes.end(), std::size_t{0},
                      [](std::size_t a, std::size_t b) { return a + std::min(b, SIZE_MAX - a); });
  const std::size_t own = sizes[static_cast<std::size_t>(team.rank())];
  check_sides(team, {dest, total}, {source, own});
  team.allgatherv_bytes(readable(source, own), writable(dest, total), sizes, 1);
}

} // namespace

void barrier_all(const char* call) noexcept {
  or_end(call, [] { complete_and_meet(job().world); });
}

void sync_all(const char* call) noexcept {
  or_end(call, [] { job().world.barrier(); });
}

int barrier(const Party& party) noexcept { return together(party, complete_and_meet); }

int sync(const Party& party) noexcept {
  return together(party, [](const Team& team) { team.barrier(); });
}

int alltoall(const Party& party, void* dest, const void* source, std::size_t bytes) noexcept {
  return together(party, [&](const Team& team) {
    const std::size_t total = bytes_of(pes_in(team), bytes);
    check_sides(team, {dest, total}, {source, total});
    team.alltoall_bytes(readable(source, total), writable(dest, total), 1);
  });
}

int alltoalls(const Party& party, void* dest, const void* source, Blocks share) noexcept {
  return together(party, [&](const Team& team) {
    share.count = bytes_of(pes_in(team), share.count);
    Layout to;
    std::vector<std::byte> sent;
    std::vector<std::byte> received;
    prepare(team, [&] {
      to = layout_of(share, share.dest_stride);
      const Layout from = layout_of(share, share.source_stride);
      Extent{dest, to}.check();
      Extent{source, from}.check_readable();
      sent.resize(from.size());
      received.resize(to.size());
      from.pack(source, sent.data());
    });
    team.alltoall_bytes(sent, received, 1);
    to.unpack(received.data(), dest);
  });
}

int broadcast(const Party& party, void* dest, const void* source, std::size_t bytes,
              int root) noexcept {
  return together(party, [&](const Team& team) {
    const bool is_root = team.rank() == root;
    const bool receives = !is_root || std::holds_alternative<shmem_team_t>(party.members);
    check_sides(team, {dest, receives ? bytes : 0}, {source, is_root ? bytes : 0});
    // A broadcast only reads the root's data.
    team.broadcast_bytes(writable(is_root ? const_cast<void*>(source) : dest, bytes), root);
    if (is_root && receives && bytes != 0) {
      std::memmove(dest, source, bytes);
    }
  });
}

int collect(const Party& party, void* dest, const void* source, std::size_t bytes) noexcept {
  return together(party,
                  [&](const Team& team) { gather(team, dest, source, team.allgather(bytes)); });
}

int fcollect(const Party& party, void* dest, const void* source, std::size_t bytes) noexcept {
  return together(party, [&](const Team& team) {
    std::vector<std::size_t> sizes;
    prepare(team, [&] { sizes.assign(pes_in(team), bytes); });
    gather(team, dest, source, sizes);
  });
}

int reduce(const Party& party, Op op, ElementType type, void* dest, const void* source,
           std::size_t count) noexcept {
  return together(party, [&](const Team& team) {
    const std::size_t bytes = bytes_of(count, size_of(type));
    check_sides(team, {dest, bytes}, {source, bytes});
    // PEs of one executable all take the same branch.
    if (const auto from = find_offset(source, bytes); from && bytes != 0) {
      job().heap.allreduce(team, op, type, *from, offset_of(dest, bytes), bytes);
    } else {
      team.allreduce_bytes(op, type, readable(source, bytes), writable(dest, bytes));
    }
  });
}

int scan(const Party& party, Scan kind, ElementType type, void* dest, const void* source,
         std::size_t count) noexcept {
  return together(party, [&](const Team& team) {
    const std::size_t bytes = bytes_of(count, size_of(type));
    check_sides(team, {dest, bytes}, {source, bytes});
    const auto run = kind == Scan::inclusive ? &Team::scan_bytes : &Team::exclusive_scan_bytes;
    (team.*run)(Op::sum, type, readable(source, bytes), writable(dest, bytes));
    if (kind == Scan::exclusive && team.rank() == 0) {
      std::ranges::fill(writable(dest, bytes), std::byte{});
    }
  });
}

} // namespace farside::shmem
