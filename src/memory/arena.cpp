#include "memory/arena.hpp"

#include "core/align.hpp"
#include "core/text.hpp"
#include "memory/range_allocator.hpp"

#include <farside/memory.hpp>

#include <pthread.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <map>
#include <mutex>
#include <set>

namespace farside {
namespace {

using Range = RangeAllocator::Range;

/// Memory is reserved and given back in blocks, so most small allocations make no system call.
constexpr std::size_t block_bytes = std::size_t{64} << 10;
/// Freed blocks that stay reserved, for a program that allocates and frees a buffer in a loop.
constexpr std::size_t most_idle_blocks = 64;
constexpr std::size_t least_chunk = std::size_t{32} << 20;
constexpr std::size_t largest_request = std::size_t{1} << 56;
constexpr std::size_t least_alignment = alignof(std::max_align_t);

/// One sparse file, mapped a chunk at a time. A block is reserved exactly while an allocation
/// touches it or it is in `idle_`.
class Arena {
public:
  /// A forked child shares its parent's pages, so it may use those of `inherited` but never
  /// hand them out or give them back.
  explicit Arena(const Arena* inherited) : inherited_{inherited} {
    offsets_.add({0, std::uint64_t{1} << 62});
  }

  std::byte* allocate(std::size_t bytes, std::size_t alignment) {
    auto address = addresses_.allocate(bytes, alignment);
    if (!address) {
      check_memory_available(bytes);
      add_chunk(bytes + alignment);
      address = addresses_.allocate(bytes, alignment);
    }
    try {
      reserve_blocks(blocks_only_of({*address, bytes}));
    } catch (...) {
      free(*address, /*keep_idle=*/false);
      throw;
    }
    const Chunk& chunk = *chunk_at(*address);
    return chunk.mapping.data() + (*address - chunk.addresses.offset);
  }

  /// False if no allocation starts at `address`.
  bool free(std::uintptr_t address, bool keep_idle = true) {
    const auto allocation = addresses_.allocation_at(address);
    if (!allocation || allocation->offset != address) {
      return inherited_ != nullptr && inherited_->owns(address);
    }
    const Range blocks = blocks_only_of(*allocation);
    addresses_.free(address);
    if (keep_idle && blocks.bytes <= most_idle_blocks * block_bytes) {
      make_idle(blocks);
    } else {
      discard_blocks(blocks);
    }
    drop_if_unused(*chunk_at(address));
    return true;
  }

  [[nodiscard]] bool owns(std::uintptr_t address) const noexcept {
    return chunk_at(address) != nullptr || (inherited_ != nullptr && inherited_->owns(address));
  }

  [[nodiscard]] std::optional<ArenaPlace> find(std::uintptr_t address, std::size_t bytes) const {
    const auto allocation = addresses_.allocation_at(address);
    if (!allocation || bytes > allocation->end() - address) {
      return std::nullopt;
    }
    return ArenaPlace{handle_, offset_of(address)};
  }

private:
  struct Chunk {
    Mapping mapping;
    Range addresses;      ///< all of the mapping but its last block, so that chunks never merge
    std::uint64_t offset; ///< in the file
  };

  [[nodiscard]] const Chunk* chunk_at(std::uintptr_t address) const noexcept {
    const auto next = chunks_.upper_bound(address);
    if (next == chunks_.begin() || address >= std::prev(next)->second.addresses.end()) {
      return nullptr;
    }
    return &std::prev(next)->second;
  }

  [[nodiscard]] std::uint64_t offset_of(std::uintptr_t address) const noexcept {
    const Chunk& chunk = *chunk_at(address);
    return chunk.offset + (address - chunk.addresses.offset);
  }

  void add_chunk(std::size_t least_bytes) {
    if (!file_) {
      file_ = create_shared_file("farside-memory", 0);
      handle_ = handle_of(file_);
    }
    const std::size_t bytes =
        std::max<std::size_t>(least_chunk, align_up(least_bytes, block_bytes));
    const std::uint64_t offset = offsets_.allocate(bytes, block_bytes).value();
    try {
      if (offset + bytes > file_bytes_) {
        extend(file_, offset + bytes);
        file_bytes_ = offset + bytes;
      }
      Mapping mapping{file_, offset, bytes + block_bytes, block_bytes};
      const Range addresses{reinterpret_cast<std::uintptr_t>(mapping.data()), bytes};
      chunks_.emplace(addresses.offset, Chunk{std::move(mapping), addresses, offset});
      addresses_.add(addresses);
    } catch (...) {
      offsets_.free(offset);
      throw;
    }
  }

  /// Keeps a last chunk of the usual size, which the next allocation would map again.
  void drop_if_unused(const Chunk& chunk) {
    const Range addresses = chunk.addresses;
    if (addresses_.free_range_at(addresses.offset) == addresses &&
        (chunks_.size() > 1 || addresses.bytes > least_chunk)) {
      discard_blocks(addresses);
      addresses_.remove(addresses);
      offsets_.free(chunk.offset);
      chunks_.erase(addresses.offset);
    }
  }

  /// The blocks that `allocation` touches and no other does.
  [[nodiscard]] Range blocks_only_of(Range allocation) const noexcept {
    const Range before = addresses_.free_range_at(allocation.offset - 1).value_or(Range{});
    const Range after = addresses_.free_range_at(allocation.end()).value_or(Range{});
    const std::uint64_t first = std::max(align_down(allocation.offset, block_bytes),
                                         align_up(allocation.offset - before.bytes, block_bytes));
    const std::uint64_t end = std::min(align_up(allocation.end(), block_bytes),
                                       align_down(allocation.end() + after.bytes, block_bytes));
    return {first, std::max(first, end) - first};
  }

  /// Returns how many of `blocks` were idle.
  std::size_t forget_idle(Range blocks) noexcept {
    const std::size_t before = idle_.size();
    idle_.erase(idle_.lower_bound(blocks.offset), idle_.lower_bound(blocks.end()));
    return before - idle_.size();
  }

  void reserve_blocks(Range blocks) {
    if (const std::size_t missing = blocks.bytes - forget_idle(blocks) * block_bytes; missing > 0) {
      check_memory_available(missing);
      reserve(file_, offset_of(blocks.offset), blocks.bytes);
    }
  }

  void discard_blocks(Range blocks) noexcept {
    if (blocks.bytes > 0) {
      forget_idle(blocks);
      discard(file_, offset_of(blocks.offset), blocks.bytes);
    }
  }

  void make_idle(Range blocks) {
    while (idle_.size() + blocks.bytes / block_bytes > most_idle_blocks) {
      discard_blocks({*idle_.rbegin(), block_bytes});
    }
    for (std::uint64_t address = blocks.offset; address < blocks.end(); address += block_bytes) {
      idle_.insert(address);
    }
  }

  const Arena* inherited_;
  Descriptor file_;
  FileHandle handle_;
  std::size_t file_bytes_ = 0;
  RangeAllocator offsets_;   ///< of the chunks in the file
  RangeAllocator addresses_; ///< of the allocations in the chunks
  std::map<std::uintptr_t, Chunk> chunks_;
  std::set<std::uintptr_t> idle_;
};

// Never destroyed, since the destructors of static containers free their memory late.
constinit std::mutex arena_mutex;
constinit Arena* arena = nullptr;

/// The caller holds `arena_mutex`.
Arena& started_arena() {
  if (arena == nullptr) {
    arena = new Arena{nullptr};
    pthread_atfork([] { arena_mutex.lock(); }, [] { arena_mutex.unlock(); },
                   [] {
                     arena = new Arena{arena};
                     arena_mutex.unlock();
                   });
  }
  return *arena;
}

std::uintptr_t address_of(const void* memory) noexcept {
  return reinterpret_cast<std::uintptr_t>(memory);
}

} // namespace

void* allocate_memory(std::size_t bytes, std::size_t alignment) {
  if (!std::has_single_bit(alignment)) {
    fail(ErrorCode::invalid_argument, "the alignment ", alignment, " is not a power of two");
  }
  if (bytes > largest_request || alignment > largest_request) {
    fail(ErrorCode::out_of_memory, bytes, " bytes aligned to ", alignment,
         " are more than any machine has");
  }
  const std::scoped_lock lock{arena_mutex};
  return started_arena().allocate(align_up(std::max<std::size_t>(bytes, 1), least_alignment),
                                  std::max(alignment, least_alignment));
}

void free_memory(void* memory) {
  const std::scoped_lock lock{arena_mutex};
  if (memory != nullptr && (arena == nullptr || !arena->free(address_of(memory)))) {
    fail(ErrorCode::invalid_argument,
         "the pointer to free did not come from allocate_memory, or has been freed already");
  }
}

bool owns_memory(const void* memory) noexcept {
  const std::scoped_lock lock{arena_mutex};
  return arena != nullptr && arena->owns(address_of(memory));
}

std::optional<ArenaPlace> find_in_arena(const void* memory, std::size_t bytes) {
  const std::scoped_lock lock{arena_mutex};
  return arena != nullptr ? arena->find(address_of(memory), bytes) : std::nullopt;
}

} // namespace farside
