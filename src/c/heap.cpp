#include <farside/c/heap.h>

#include "c/handles.hpp"

#include <farside/heap.hpp>

#include <bit>
#include <memory>

using namespace farside;
using namespace farside::c;

struct farside_heap {
  /// Takes the window out of `handle`, which goes on referring to it.
  explicit farside_heap(farside_window* handle) : heap{std::move(handle->owned)}, window{handle} {
    handle->window = &heap;
  }

  Heap heap;
  std::unique_ptr<farside_window> window;
};

namespace {

using Pointer = GlobalPtr<std::byte>;

Pointer pointer_of(farside_global_ptr pointer) noexcept { return std::bit_cast<Pointer>(pointer); }

farside_global_ptr bits_of(Pointer pointer) noexcept {
  return std::bit_cast<farside_global_ptr>(pointer);
}

const Heap& heap_of(const farside_heap* handle) { return required(handle, "heap")->heap; }

std::size_t or_malloc(std::size_t alignment) noexcept {
  return alignment != 0 ? alignment : alignof(std::max_align_t);
}

template <class Allocate>
farside_status allocate_together(Allocate allocate, const farside_heap* heap, size_t bytes,
                                 size_t alignment, farside_global_ptr* memory) noexcept {
  return guarded([&] {
    // The collective comes first, since other ranks are waiting for it.
    const Pointer pointer = (heap_of(heap).*allocate)(bytes, or_malloc(alignment));
    *required(memory, "memory") = bits_of(pointer);
  });
}

} // namespace

farside_status farside_global_ptr_make(farside_address address, farside_global_ptr* pointer) {
  return deliver(pointer, "pointer", [&] { return bits_of(Pointer{convert(address)}); });
}

farside_address farside_global_ptr_address(farside_global_ptr pointer) {
  const Address address = pointer_of(pointer).address();
  return {address.rank, address.offset};
}

farside_global_ptr farside_global_ptr_add(farside_global_ptr pointer, ptrdiff_t bytes) {
  return bits_of(pointer_of(pointer) + bytes);
}

farside_global_ptr farside_global_ptr_at(farside_global_ptr pointer, int rank) {
  Pointer moved;
  guarded([&] { moved = pointer_of(pointer).at(rank); });
  return bits_of(moved);
}

void* farside_global_ptr_mapped(farside_global_ptr pointer, const farside_window* window) {
  void* mapped = nullptr;
  guarded([&] { mapped = pointer_of(pointer).mapped(window_of(window)); });
  return mapped;
}

farside_status farside_heap_create(const farside_team* team, size_t bytes,
                                   const farside_window_options* options, farside_heap** heap) {
  return deliver_handle(heap, "heap", [&] {
    RawWindow made =
        RawWindow::allocate(team_of(team), bytes, window_options(options, heap, "heap"));
    return persist([&] { return new farside_window{std::move(made)}; });
  });
}

farside_status farside_heap_adopt(farside_window* window, farside_heap** heap) {
  return deliver_handle(heap, "heap", [&] {
    // Heap would refuse it too, but only after taking the window from the caller.
    if (owned_by(window).flavor() == Flavor::dynamic) {
      fail(ErrorCode::invalid_argument, "a dynamic window has no segment for a heap");
    }
    return window;
  });
}

farside_status farside_heap_free(farside_heap* heap) {
  const std::unique_ptr<farside_heap> owner{heap};
  return guarded([&] { required(heap, "heap")->heap.free(); });
}

const farside_window* farside_heap_window(const farside_heap* heap) {
  return heap != nullptr ? heap->window.get() : nullptr;
}

farside_status farside_heap_available(const farside_heap* heap, size_t* bytes) {
  return deliver(bytes, "bytes", [&] { return heap_of(heap).available(); });
}

farside_status farside_heap_allocate(const farside_heap* heap, size_t bytes, size_t alignment,
                                     farside_global_ptr* memory) {
  return deliver(memory, "memory", [&] {
    return bits_of(heap_of(heap).allocate_bytes(bytes, or_malloc(alignment)));
  });
}

farside_status farside_heap_deallocate(const farside_heap* heap, farside_global_ptr memory) {
  return guarded([&] { heap_of(heap).deallocate(pointer_of(memory)); });
}

farside_status farside_heap_allocate_symmetric(const farside_heap* heap, size_t bytes,
                                               size_t alignment, farside_global_ptr* memory) {
  return allocate_together(&Heap::allocate_symmetric_bytes, heap, bytes, alignment, memory);
}

farside_status farside_heap_allocate_symmetric_uninitialized(const farside_heap* heap, size_t bytes,
                                                             size_t alignment,
                                                             farside_global_ptr* memory) {
  return allocate_together(&Heap::allocate_symmetric_uninitialized, heap, bytes, alignment, memory);
}

farside_status farside_heap_reallocate_symmetric(const farside_heap* heap, size_t bytes,
                                                 size_t alignment, farside_global_ptr* memory) {
  return guarded([&] {
    const Pointer pointer = heap_of(heap).reallocate_symmetric_bytes(
        memory != nullptr ? pointer_of(*memory) : nullptr, bytes, or_malloc(alignment));
    *required(memory, "memory") = bits_of(pointer);
  });
}

farside_status farside_heap_deallocate_symmetric(const farside_heap* heap,
                                                 farside_global_ptr memory) {
  return guarded([&] { heap_of(heap).deallocate_symmetric(pointer_of(memory)); });
}
