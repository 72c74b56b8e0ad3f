#pragma once

// Transparent huge pages for shared memory. They spare the translation caches of CPUs and of cards.

#include <cstddef>
#include <span>

namespace farside {

/// Their size; 0 if the system has none or has turned them off.
std::size_t huge_page_size();

/// What the Mapping of a file of `bytes` has to be aligned to, if it is to have any.
std::size_t alignment_for_huge_pages(std::size_t bytes);

/// Commits huge pages for as much of `memory` as they fit in, if it is large and the kernel has any
/// to give. `memory` is an untouched part of such a Mapping, and must still be reserved.
void take_huge_pages(std::span<std::byte> memory);

} // namespace farside
