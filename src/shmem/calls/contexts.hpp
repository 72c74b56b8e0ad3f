#pragma once

// Contexts, their sessions, and the order and completion of their operations.

#include "shmem/calls/call.hpp"

namespace farside::shmem {

int create_context(shmem_team_t team, long options, shmem_ctx_t* handle, const char* call) noexcept;
void destroy(Call call) noexcept;
void destroy_contexts_of(farside_shmem_team& team, const char* call);
int tell_team(shmem_team_t* team, Call call) noexcept;

void start_session(long options, Call call) noexcept;
void stop_session(Call call) noexcept;

void fence(Call call) noexcept;
void quiet(Call call) noexcept;
void quiet(const int* pes, std::size_t count, Call call) noexcept;

} // namespace farside::shmem
