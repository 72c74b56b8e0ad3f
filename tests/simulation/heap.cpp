#include "heap.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <utility>

namespace farside::simulation {
namespace {

/// Lies just before its block.
struct alignas(std::max_align_t) Label {
  std::size_t bytes;
  int rank;
  std::uint32_t lead;
};

thread_local int payer = -1;
std::array<HeapUse, most_simulated_ranks> heaps;

void* allocate(std::size_t bytes, std::size_t alignment) {
  const std::size_t lead = std::max(alignment, sizeof(Label));
  void* start = nullptr;
  if (bytes > PTRDIFF_MAX || ::posix_memalign(&start, lead, lead + bytes) != 0) {
    throw std::bad_alloc{};
  }
  std::byte* const block = static_cast<std::byte*>(start) + lead;
  new (block - sizeof(Label)) Label{bytes, payer, static_cast<std::uint32_t>(lead)};
  if (payer >= 0) {
    HeapUse& use = heap_of(payer);
    use.peak = std::max(use.peak, use.live += static_cast<std::int64_t>(bytes));
  }
  return block;
}

[[gnu::noinline]] void release(void* block) noexcept {
  if (block != nullptr) {
    const Label label = static_cast<const Label*>(block)[-1];
    if (label.rank >= 0) {
      heap_of(label.rank).live -= static_cast<std::int64_t>(label.bytes);
    }
    std::free(static_cast<std::byte*>(block) - label.lead);
  }
}

} // namespace

Charge::Charge(int rank) noexcept : before_{std::exchange(payer, rank)} {}
Charge::~Charge() { payer = before_; }

HeapUse& heap_of(int rank) noexcept { return heaps[static_cast<std::size_t>(rank)]; }

} // namespace farside::simulation

using farside::simulation::allocate;
using farside::simulation::release;

// A sanitizer has every form, so none may be left to fall back on another.
void* operator new(std::size_t bytes) { return allocate(bytes, 1); }
void* operator new[](std::size_t bytes) { return allocate(bytes, 1); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept try {
  return allocate(bytes, 1);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return allocate(bytes, static_cast<std::size_t>(alignment));
}
void operator delete(void* block) noexcept { release(block); }
void operator delete[](void* block) noexcept { release(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { release(block); }
void operator delete[](void* block, std::size_t /*bytes*/) noexcept { release(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { release(block); }
void operator delete(void* block, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  release(block);
}
