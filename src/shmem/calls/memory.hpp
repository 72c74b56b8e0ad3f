#pragma once

// The symmetric heap. All but `deallocate` give null on every PE, with a message, if they fail.

#include "shmem/calls/call.hpp"

namespace farside::shmem {

void* allocate(std::size_t bytes, std::size_t alignment, const char* call) noexcept;
void* allocate_zeros(std::size_t bytes, const char* call) noexcept;
void* reallocate(void* memory, std::size_t bytes, const char* call) noexcept;
void deallocate(void* memory, const char* call) noexcept;

} // namespace farside::shmem
