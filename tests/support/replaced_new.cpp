#include "support/replaced_new.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace {

void* try_allocate(std::size_t bytes, std::size_t alignment, const void* caller) noexcept {
  void* memory = nullptr;
  const bool given =
      farside::test::grants_allocation(caller) &&
      posix_memalign(&memory, std::max(alignment, alignof(std::max_align_t)), bytes) == 0;
  return given ? memory : nullptr;
}

void* or_bad_alloc(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc{}; }

} // namespace

// None is inlined, or GCC would warn that free() meets memory from new.

[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return try_allocate(bytes, 1, __builtin_return_address(0));
}
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  return or_bad_alloc(try_allocate(bytes, 1, __builtin_return_address(0)));
}
[[gnu::noinline]] void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return or_bad_alloc(
      try_allocate(bytes, static_cast<std::size_t>(alignment), __builtin_return_address(0)));
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/,
                                       std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
