#pragma once

#include "shmem/calls/call.hpp"

namespace farside::shmem {

struct Progression {
  int start;
  int stride;
  int size;
};

/// What a split is told of a team that it makes, and where the handle goes.
struct NewTeam {
  const shmem_team_config_t* config;
  long mask;
  shmem_team_t* handle;
};

int my_pe(shmem_team_t team, const char* call) noexcept;
int n_pes(shmem_team_t team, const char* call) noexcept;
int tell_config(shmem_team_t team, long mask, shmem_team_config_t* config,
                const char* call) noexcept;
int translate(shmem_team_t from, int pe, shmem_team_t to, const char* call) noexcept;

int split_strided(shmem_team_t parent, Progression members, NewTeam made,
                  const char* call) noexcept;
int split_2d(shmem_team_t parent, int width, NewTeam row, NewTeam column,
             const char* call) noexcept;
void destroy(shmem_team_t team, const char* call) noexcept;

} // namespace farside::shmem
