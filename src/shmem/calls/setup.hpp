#pragma once

// Starting and ending, and what a program can ask about its job.

#include "shmem/calls/call.hpp"

namespace farside::shmem {

void start(const char* call) noexcept;
int try_start(int thread_level, int* provided, const char* call) noexcept;
/// Does nothing while it runs, and so needs no `finish` of its own.
void start_once(int ignored, const char* call) noexcept;
void finish(const char* call) noexcept;
[[noreturn]] void exit_all(int status);

[[nodiscard]] bool is_started() noexcept;
/// Whether the process is on its way out, and OpenSHMEM has ended without the program's asking. Its
/// destructors and exit handlers may still free and finalize.
[[nodiscard]] bool has_ended_at_exit() noexcept;

int my_pe(const char* call) noexcept;
int n_pes(const char* call) noexcept;
bool is_accessible(int pe, const char* call) noexcept;
bool is_accessible(const void* memory, int pe, const char* call) noexcept;
void* pointer_to(shmem_team_t team, const void* memory, int pe, const char* call) noexcept;

void answer(int* result, int value, const char* call) noexcept;
void tell_version(int* major, int* minor, const char* call) noexcept;
void tell_name(char* name, const char* call) noexcept;

} // namespace farside::shmem
