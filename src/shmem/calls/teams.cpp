#include "shmem/calls/teams.hpp"

#include "shmem/calls/contexts.hpp"
#include "shmem/calls/result.hpp"
#include "shmem/calls/setup.hpp"
#include "shmem/job/job.hpp"

#include <algorithm>

namespace farside::shmem {
namespace {

const Team& native_of(shmem_team_t team) { return team_of(team).team.value(); }

shmem_team_config_t config_of(const NewTeam& made) {
  (void)result_at(made.handle);
  if ((made.mask & SHMEM_TEAM_NUM_CONTEXTS) == 0) {
    return {};
  }
  if (made.config == nullptr || made.config->num_contexts < 0) {
    fail(ErrorCode::invalid_argument, "the mask has SHMEM_TEAM_NUM_CONTEXTS, and ",
         made.config == nullptr ? "the configuration is null" : "num_contexts is negative");
  }
  return *made.config;
}

/// Collective. Throws the same on all if the PEs differ in `shape`, or `check` fails on one.
void agree_on(const Team& parent, std::array<int, 3> shape, const std::function<void()>& check) {
  std::array<int, 3> first = shape;
  parent.broadcast(first, 0);
  parent.agree("checking the arguments", [&] {
    if (shape != first) {
      fail(ErrorCode::invalid_argument, "it asks for another shape of team than the parent's PE 0");
    }
    check();
  });
}

/// Collective over the parent. `members` are those of the caller's new team, which need not have
/// it.
farside_shmem_team part_of(const farside_shmem_team& parent, Progression members,
                           const NewTeam& made) {
  const Team& whole = parent.team.value();
  const int distance = whole.rank() - members.start;
  const int place = members.stride == 0 ? 0 : distance / members.stride;
  if (place < 0 || place >= members.size || place * members.stride != distance) {
    (void)whole.split(whole.size() + whole.rank()); // alone, which costs nothing
    return {};
  }
  farside_shmem_team part{whole.split(members.start, place), {}, config_of(made)};
  for (int index = 0; index < members.size; ++index) {
    part.pes.push_back(parent.in_world(members.start + index * members.stride));
  }
  return part;
}

void deliver(farside_shmem_team part, const NewTeam& made) {
  if (part.team) {
    *made.handle = &(team_handles().take() = std::move(part));
  }
}

template <class Split>
int split(shmem_team_t parent, std::initializer_list<NewTeam> results, const char* call,
          Split work) noexcept {
  for (const NewTeam& made : results) {
    if (made.handle != nullptr) {
      *made.handle = SHMEM_TEAM_INVALID;
    }
  }
  return parent == SHMEM_TEAM_INVALID ? 1 : or_status(call, [&] { work(team_of(parent)); });
}

} // namespace

int my_pe(shmem_team_t team, const char* call) noexcept {
  return team == SHMEM_TEAM_INVALID ? -1 : or_end(call, [&] { return native_of(team).rank(); });
}

int n_pes(shmem_team_t team, const char* call) noexcept {
  return team == SHMEM_TEAM_INVALID ? -1 : or_end(call, [&] { return native_of(team).size(); });
}

int tell_config(shmem_team_t team, long mask, shmem_team_config_t* config,
                const char* call) noexcept {
  return team == SHMEM_TEAM_INVALID ? 1 : or_status(call, [&] {
    const farside_shmem_team& asked = team_of(team);
    if ((mask & SHMEM_TEAM_NUM_CONTEXTS) != 0) {
      result_at(config).num_contexts = asked.config.num_contexts;
    }
  });
}

int translate(shmem_team_t from, int pe, shmem_team_t to, const char* call) noexcept {
  if (to == SHMEM_TEAM_INVALID || pe < 0 || pe >= n_pes(from, call)) {
    return -1;
  }
  return or_end(call, [&] {
    const int in_world = team_of(from).in_world(pe);
    const std::vector<int>& pes = team_of(to).pes;
    if (pes.empty()) {
      return in_world;
    }
    const auto found = pes.front() <= pes.back()
                           ? std::ranges::lower_bound(pes, in_world)
                           : std::ranges::lower_bound(pes, in_world, std::greater{});
    return found != pes.end() && *found == in_world ? static_cast<int>(found - pes.begin()) : -1;
  });
}

int split_strided(shmem_team_t parent, Progression members, NewTeam made,
                  const char* call) noexcept {
  return split(parent, {made}, call, [&](const farside_shmem_team& whole) {
    const int size = whole.team.value().size();
    agree_on(whole.team.value(), {members.start, members.stride, members.size}, [&] {
      const std::int64_t last = members.start + (std::int64_t{members.size} - 1) * members.stride;
      if (members.size < 1 || members.start < 0 || members.start >= size || last < 0 ||
          last >= size || (members.stride == 0 && members.size != 1)) {
        fail(ErrorCode::invalid_argument, "a team of ", size, " has no ", members.size,
             " PEs from ", members.start, " with a stride of ", members.stride);
      }
      (void)config_of(made);
    });
    deliver(part_of(whole, members, made), made);
  });
}

int split_2d(shmem_team_t parent, int width, NewTeam row, NewTeam column,
             const char* call) noexcept {
  return split(parent, {row, column}, call, [&](const farside_shmem_team& whole) {
    const Team& team = whole.team.value();
    agree_on(team, {width}, [&] {
      if (width < 1) {
        fail(ErrorCode::invalid_argument, "xrange is ", width, ", and must be positive");
      }
      (void)config_of(row);
      (void)config_of(column);
    });
    const int size = team.size();
    width = std::min(width, size);
    const int x = team.rank() % width;
    const int row_start = team.rank() - x;
    farside_shmem_team across =
        part_of(whole, {row_start, 1, std::min(width, size - row_start)}, row);
    deliver(part_of(whole, {x, width, (size - x + width - 1) / width}, column), column);
    deliver(std::move(across), row);
  });
}

void destroy(shmem_team_t team, const char* call) noexcept {
  if (team == SHMEM_TEAM_INVALID || has_ended_at_exit()) {
    return;
  }
  or_end(call, [&] {
    farside_shmem_team& doomed = team_of(team);
    if (&doomed != team) {
      fail(ErrorCode::invalid_argument, "a predefined team cannot be destroyed");
    }
    destroy_contexts_of(doomed, call);
    team_handles().give_back(doomed);
  });
}

} // namespace farside::shmem
