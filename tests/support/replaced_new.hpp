#pragma once

// For a program that counts allocations or makes them fail. It is built with `replaced_new`, which
// replaces operator new, and defines this function.

namespace farside::test {

/// Called before each allocation, by the thread that makes it. `caller` is the code that asks.
bool grants_allocation(const void* caller) noexcept;

} // namespace farside::test
