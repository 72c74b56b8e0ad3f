#pragma once

// This process's memory, in bytes.

#include "harness.hpp"

namespace bench {

/// Pages in use, those of libraries and shared mappings included.
Word resident_bytes();
/// What malloc has handed out.
Word heap_bytes();
/// The length of all shared mappings, touched or not.
Word shared_bytes();

} // namespace bench
