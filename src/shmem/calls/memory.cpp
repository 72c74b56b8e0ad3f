#include "shmem/calls/memory.hpp"

#include "shmem/calls/setup.hpp"
#include "shmem/job/job.hpp"

#include <algorithm>
#include <bit>

namespace farside::shmem {
namespace {

/// So that a flag shares no cache line with another block.
constexpr std::size_t least_alignment = 64;

GlobalPtr<std::byte> block_at(const void* memory) {
  const std::uint64_t offset = offset_of(memory, 1);
  if (offset >= symmetric.heap_used) {
    fail(ErrorCode::invalid_argument, "the address is that of a variable, not of a block");
  }
  return GlobalPtr<std::byte>{{job().world.rank(), offset}};
}

/// The heap's calls meet as a barrier does, so with a quiet they stand for shmem_barrier_all.
template <class Place> void* hand_out(std::size_t bytes, const char* call, Place place) noexcept {
  return bytes == 0 ? nullptr : or_end(call, [&]() -> void* {
    const Job& running = job();
    complete(default_context);
    try {
      const std::uint64_t offset = place(running.heap).address().offset;
      symmetric.heap_used.store(std::max<std::size_t>(symmetric.heap_used, offset + bytes),
                                std::memory_order_relaxed);
      return symmetric.heap + offset;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::out_of_memory) {
        throw;
      }
      if (running.world.rank() == 0) {
        warn(text(call, " gives NULL: ", error.what(), ". SHMEM_SYMMETRIC_SIZE sets the heap's ",
                  running.environment.heap_bytes, " bytes"));
      }
      return nullptr;
    }
  });
}

} // namespace

void* allocate(std::size_t bytes, std::size_t alignment, const char* call) noexcept {
  if (bytes != 0 && (!std::has_single_bit(alignment) || alignment > heap_alignment)) {
    if (my_pe(call) == 0) {
      warn(text(call, " gives NULL: the alignment is ", alignment,
                ", and must be a power of two up to ", heap_alignment));
    }
    return nullptr;
  }
  return hand_out(bytes, call, [&](const Heap& heap) {
    return heap.allocate_symmetric_uninitialized(bytes, std::max(alignment, least_alignment));
  });
}

void* allocate_zeros(std::size_t bytes, const char* call) noexcept {
  return hand_out(bytes, call, [&](const Heap& heap) {
    return heap.allocate_symmetric_bytes(bytes, least_alignment);
  });
}

void* reallocate(void* memory, std::size_t bytes, const char* call) noexcept {
  if (memory == nullptr) {
    return allocate(bytes, 1, call);
  }
  if (bytes == 0) {
    deallocate(memory, call);
    return nullptr;
  }
  return hand_out(bytes, call, [&](const Heap& heap) {
    return heap.reallocate_symmetric_bytes(block_at(memory), bytes, least_alignment);
  });
}

void deallocate(void* memory, const char* call) noexcept {
  if (memory != nullptr && !has_ended_at_exit()) {
    or_end(call, [&] { job().heap.deallocate_symmetric(block_at(memory)); });
  }
}

} // namespace farside::shmem
