#pragma once

namespace farside::shmem {

void set_lock(long* lock, const char* call) noexcept;
/// 0 if it has set the lock.
int test_lock(long* lock, const char* call) noexcept;
void clear_lock(long* lock, const char* call) noexcept;

} // namespace farside::shmem
