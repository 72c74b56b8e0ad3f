#include "memory/arena.hpp"

#include "core/align.hpp"
#include "core/text.hpp"
#include "memory/fork_copy.hpp"
#include "memory/range_allocator.hpp"

#include <farside/memory.hpp>

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <list>
#include <map>
#include <mutex>
#include <vector>

namespace farside {
namespace {

using Range = RangeAllocator::Range;

/// Memory is reserved and given back in blocks, so most small allocations make no system call.
constexpr std::size_t block_bytes = std::size_t{64} << 10;
/// Freed blocks stay reserved, for a program that allocates and frees buffers in a loop: as many as
/// are in use, within these bounds. A fresh block costs a fault and a clearing for each page.
constexpr std::size_t least_idle_limit = 64;
constexpr std::size_t most_idle_blocks = 1024;
constexpr std::size_t least_chunk = std::size_t{32} << 20;
/// Under `ulimit -f` memory is spread over several files, and each takes a descriptor.
constexpr std::ptrdiff_t most_files = 64;
constexpr std::size_t largest_request = std::size_t{1} << 56;
constexpr std::size_t least_alignment = alignof(std::max_align_t);

std::uintptr_t address_of(const void* memory) noexcept {
  return reinterpret_cast<std::uintptr_t>(memory);
}

/// The least chunk that is sure to hold an allocation. Chunks start at a block.
std::size_t chunk_bytes_for(std::size_t bytes, std::size_t alignment) noexcept {
  return align_up(bytes, block_bytes) + (alignment > block_bytes ? alignment : 0);
}

/// One sparse file, mapped a chunk at a time. A block is reserved exactly while an allocation
/// touches it or it is in `idle_`.
class Arena {
public:
  enum class Kind : std::uint8_t {
    shared,
    unshared,  ///< without a file, for what `ulimit -f` lets no file hold
    inherited, ///< a forked child's copy, which takes no new allocations
  };

  explicit Arena(Kind kind) : kind_{kind} {
    offsets_.add({0, std::uint64_t{1} << 62});
    idle_.reserve(most_idle_blocks);
    if (kind == Kind::shared) {
      file_ = create_shared_file("farside-memory", 0);
    }
  }

  [[nodiscard]] Kind kind() const noexcept { return kind_; }
  [[nodiscard]] const Descriptor& file() const noexcept { return file_; }
  [[nodiscard]] bool is_unused() const noexcept { return allocations_ == 0; }

  /// Null if the file would have to grow past `ulimit -f`.
  std::byte* allocate(std::size_t bytes, std::size_t alignment) {
    auto address = addresses_.allocate(bytes, alignment);
    if (!address) {
      check_memory_available(bytes);
      const Chunk* const added = add_chunk(chunk_bytes_for(bytes, alignment));
      if (added == nullptr) {
        return nullptr;
      }
      try {
        address = addresses_.allocate(bytes, alignment).value();
      } catch (...) {
        drop_if_unused(*added);
        throw;
      }
    }
    const Range blocks = blocks_only_of({*address, bytes});
    ++allocations_;
    used_blocks_ += blocks.bytes / block_bytes;
    try {
      reserve_blocks(blocks);
    } catch (...) {
      free(*address, /*keep_idle=*/false);
      throw;
    }
    return pointer_to(*address);
  }

  /// False if no allocation starts at `address`.
  bool free(std::uintptr_t address, bool keep_idle = true) noexcept {
    const auto allocation = addresses_.allocation_at(address);
    if (!allocation || allocation->offset != address) {
      return false;
    }
    const Range blocks = blocks_only_of(*allocation);
    addresses_.free(address);
    --allocations_;
    used_blocks_ -= blocks.bytes / block_bytes;
    const std::size_t limit = std::clamp(used_blocks_, least_idle_limit, most_idle_blocks);
    if (keep_idle && blocks.bytes <= limit * block_bytes) {
      keep_idle_at_most(limit - blocks.bytes / block_bytes);
      make_idle(blocks);
    } else {
      discard_blocks(blocks);
      keep_idle_at_most(limit);
    }
    drop_if_unused(*chunk_at(address));
    return true;
  }

  [[nodiscard]] bool owns(std::uintptr_t address) const noexcept {
    return chunk_at(address) != nullptr;
  }

  /// Where the file has these bytes, if they lie in one allocation.
  [[nodiscard]] std::optional<std::uint64_t> find(std::uintptr_t address,
                                                  std::size_t bytes) const noexcept {
    const auto allocation = addresses_.allocation_at(address);
    if (!file_ || !allocation || bytes > allocation->end() - address) {
      return std::nullopt;
    }
    return offset_of(address);
  }

  void copy_for_child() noexcept {
    for (auto& [address, chunk] : chunks_) {
      if (file_) {
        chunk.for_child.emplace(file_, chunk.offset,
                                std::span{chunk.mapping.data(), chunk.addresses.bytes});
      }
    }
  }

  void go_on_as_parent() noexcept {
    for (auto& [address, chunk] : chunks_) {
      chunk.for_child.reset();
    }
  }

  /// False if some of the memory could not be copied.
  bool go_on_as_child() noexcept {
    bool whole = true;
    for (auto& [address, chunk] : chunks_) {
      whole = (!chunk.for_child || chunk.for_child->replace_original()) && whole;
      chunk.for_child.reset();
    }
    file_ = {};
    kind_ = Kind::inherited;
    return whole;
  }

private:
  struct Chunk {
    Mapping mapping;
    Range addresses;      ///< all of the mapping but its last block, so that chunks never merge
    std::uint64_t offset; ///< in the file
    std::optional<ForkCopy> for_child; ///< during a fork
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

  [[nodiscard]] std::byte* pointer_to(std::uintptr_t address) const noexcept {
    const Chunk& chunk = *chunk_at(address);
    return chunk.mapping.data() + (address - chunk.addresses.offset);
  }

  /// Null if the file may not grow that far.
  const Chunk* add_chunk(std::size_t least_bytes) {
    const std::size_t limit = file_ ? std::max(file_size_limit(), file_bytes_) : SIZE_MAX;
    const std::size_t bytes =
        std::max(least_bytes, std::min<std::size_t>(least_chunk, align_down(limit, block_bytes)));
    const std::uint64_t offset = offsets_.allocate(bytes, block_bytes).value();
    if (offset + bytes > limit) {
      offsets_.free(offset);
      return nullptr;
    }
    Range addresses;
    try {
      if (file_ && offset + bytes > file_bytes_) {
        extend(file_, offset + bytes);
        file_bytes_ = offset + bytes;
      }
      Mapping mapping = file_ ? Mapping{file_, offset, bytes + block_bytes, block_bytes}
                              : Mapping::unshared(bytes + block_bytes, block_bytes);
      addresses = {address_of(mapping.data()), bytes};
      const auto added =
          chunks_.emplace(addresses.offset, Chunk{std::move(mapping), addresses, offset, {}});
      addresses_.add(addresses);
      return &added.first->second;
    } catch (...) {
      chunks_.erase(addresses.offset);
      offsets_.free(offset);
      throw;
    }
  }

  /// Keeps a last chunk of the usual size, which the next allocation would map again.
  void drop_if_unused(const Chunk& chunk) noexcept {
    const Range addresses = chunk.addresses;
    if (addresses_.free_range_at(addresses.offset) == addresses &&
        (chunks_.size() > 1 || addresses.bytes > least_chunk)) {
      ::munlock(chunk.mapping.data(), addresses.bytes); // or after mlockall the file keeps them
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
    const auto first = std::lower_bound(idle_.begin(), idle_.end(), blocks.offset);
    const auto end = std::lower_bound(first, idle_.end(), blocks.end());
    const auto count = static_cast<std::size_t>(end - first);
    idle_.erase(first, end);
    return count;
  }

  void reserve_blocks(Range blocks) {
    if (const std::size_t missing = blocks.bytes - forget_idle(blocks) * block_bytes; missing > 0) {
      check_memory_available(missing);
      if (file_) {
        reserve(file_, offset_of(blocks.offset), blocks.bytes);
      }
    }
  }

  void discard_blocks(Range blocks) noexcept {
    if (blocks.bytes > 0) {
      forget_idle(blocks);
      discard({pointer_to(blocks.offset), blocks.bytes});
    }
  }

  /// Discards the highest, neighbours by one call.
  void keep_idle_at_most(std::size_t limit) noexcept {
    while (idle_.size() > limit) {
      std::size_t first = idle_.size() - 1;
      while (first > limit && idle_[first - 1] + block_bytes == idle_[first]) {
        --first;
      }
      discard_blocks({idle_[first], (idle_.size() - first) * block_bytes});
    }
  }

  void make_idle(Range blocks) noexcept {
    auto place = idle_.insert(std::lower_bound(idle_.begin(), idle_.end(), blocks.offset),
                              blocks.bytes / block_bytes, 0);
    for (std::uint64_t address = blocks.offset; address < blocks.end(); address += block_bytes) {
      *place++ = address;
    }
  }

  Kind kind_;
  Descriptor file_;
  std::size_t allocations_ = 0;
  std::size_t used_blocks_ = 0;
  std::size_t file_bytes_ = 0;
  RangeAllocator offsets_;   ///< of the chunks in the file
  RangeAllocator addresses_; ///< of the allocations in the chunks
  std::map<std::uintptr_t, Chunk> chunks_;
  /// In order, and never past its capacity, so that freeing allocates nothing.
  std::vector<std::uintptr_t> idle_;
};

/// All of a process's arenas. There is just one, except under `ulimit -f` and in a forked child.
class Arenas {
public:
  std::byte* allocate(std::size_t bytes, std::size_t alignment) {
    if (std::byte* memory = allocate_in(Arena::Kind::shared, bytes, alignment)) {
      return memory;
    }
    const bool fits_a_file =
        chunk_bytes_for(bytes, alignment) <= file_size_limit() && shared_count() < most_files;
    const Arena::Kind kind = fits_a_file ? Arena::Kind::shared : Arena::Kind::unshared;
    if (std::byte* memory = fits_a_file ? nullptr : allocate_in(kind, bytes, alignment)) {
      return memory;
    }
    std::list<Arena> added;
    std::byte* const memory = added.emplace_back(kind).allocate(bytes, alignment);
    if (memory == nullptr) {
      fail(ErrorCode::out_of_memory, "the file size limit was lowered during an allocation");
    }
    all_.splice(all_.end(), added);
    return memory;
  }

  bool free(std::uintptr_t address) noexcept {
    const auto arena = std::find_if(all_.begin(), all_.end(),
                                    [address](Arena& each) { return each.free(address); });
    if (arena == all_.end()) {
      return false;
    }
    // An inherited one stays, so that a second free is still known for what it is.
    if (arena->is_unused() && arena->kind() == Arena::Kind::shared && shared_count() > 1) {
      all_.erase(arena);
    }
    return true;
  }

  [[nodiscard]] const Arena* owner_of(std::uintptr_t address) const noexcept {
    const auto arena = std::find_if(all_.begin(), all_.end(),
                                    [address](const Arena& each) { return each.owns(address); });
    return arena != all_.end() ? &*arena : nullptr;
  }

  auto begin() noexcept { return all_.begin(); }
  auto end() noexcept { return all_.end(); }

private:
  std::byte* allocate_in(Arena::Kind kind, std::size_t bytes, std::size_t alignment) {
    for (Arena& arena : all_) {
      if (std::byte* memory = arena.kind() == kind ? arena.allocate(bytes, alignment) : nullptr) {
        return memory;
      }
    }
    return nullptr;
  }

  [[nodiscard]] std::ptrdiff_t shared_count() const noexcept {
    return std::count_if(all_.begin(), all_.end(),
                         [](const Arena& each) { return each.kind() == Arena::Kind::shared; });
  }

  std::list<Arena> all_;
};

// Never destroyed, since the destructors of static containers free their memory late.
constinit std::mutex arena_mutex;
constinit Arenas* arenas = nullptr;

template <class Work> void for_each_arena(Work work) noexcept {
  if (arenas != nullptr) {
    std::for_each(arenas->begin(), arenas->end(), work);
  }
}

// At load time, so that the program's own handlers run before the copy is made and after it is in
// place. posix_spawn and system() run no handlers.
[[maybe_unused]] const int copies_at_fork = pthread_atfork(
    [] {
      arena_mutex.lock();
      for_each_arena([](Arena& arena) { arena.copy_for_child(); });
    },
    [] {
      for_each_arena([](Arena& arena) { arena.go_on_as_parent(); });
      arena_mutex.unlock();
    },
    [] {
      bool whole = true;
      for_each_arena([&whole](Arena& arena) { whole = arena.go_on_as_child() && whole; });
      arena_mutex.unlock();
      if (!whole) {
        warn("there was no room to copy the memory of MPI_Alloc_mem and allocate_memory for a "
             "forked child, which crashes if it touches that; posix_spawn needs no copy");
      }
    });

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
  if (arenas == nullptr) {
    arenas = new Arenas;
  }
  return arenas->allocate(align_up(std::max<std::size_t>(bytes, 1), least_alignment),
                          std::max(alignment, least_alignment));
}

void free_memory(void* memory) {
  const std::scoped_lock lock{arena_mutex};
  if (memory != nullptr && (arenas == nullptr || !arenas->free(address_of(memory)))) {
    fail(ErrorCode::invalid_argument,
         "the pointer to free did not come from allocate_memory, or has been freed already");
  }
}

bool owns_memory(const void* memory) noexcept {
  const std::scoped_lock lock{arena_mutex};
  return arenas != nullptr && arenas->owner_of(address_of(memory)) != nullptr;
}

std::optional<ArenaPlace> find_in_arena(const void* memory, std::size_t bytes) {
  std::unique_lock lock{arena_mutex};
  const Arena* const arena = arenas != nullptr ? arenas->owner_of(address_of(memory)) : nullptr;
  const auto offset = arena != nullptr ? arena->find(address_of(memory), bytes) : std::nullopt;
  // handle_of takes a lock too, and a fork takes the two in any order. The allocation keeps the
  // file.
  lock.unlock();
  return offset ? std::optional{ArenaPlace{handle_of(arena->file()), *offset}} : std::nullopt;
}

} // namespace farside
