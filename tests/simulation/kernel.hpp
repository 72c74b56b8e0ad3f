#pragma once

// kernel.cpp takes the place of the C library's clock, sleeps, threads, random bytes and eventfds
// for a fiber, so that the library's own code, its progress thread included, runs unchanged.

namespace farside::simulation {

/// An eventfd that costs no real descriptor.
int open_bell();
void ring_bell(int descriptor);
void silence_bell(int descriptor);

} // namespace farside::simulation
