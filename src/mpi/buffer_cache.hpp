#pragma once

#include <farside/error.hpp>
#include <farside/memory.hpp>

#include <pthread.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <new>
#include <vector>

namespace farside::mpi {

/// `allocate_memory`, but keeping the last few large buffers that were freed.
///
/// That memory is reserved at once, at a cost that grows with its size. Global Arrays takes tens of
/// megabytes from MPI_Alloc_mem again and again and touches little of them, which costs nothing
/// with malloc.
class BufferCache {
public:
  static BufferCache& instance() {
    static auto* const one = new BufferCache; // never destroyed: exit handlers may call MPI
    return *one;
  }

  BufferCache() {
    spare_.reserve(most_bytes / least_bytes);
    // A forked child must find the lock free. These handlers are younger than those of
    // allocate_memory, so a fork takes the two locks in the same order as `allocate` does.
    [[maybe_unused]] static const bool handles_forks = [] {
      const auto unlock = [] { mutex_.unlock(); };
      return pthread_atfork([] { mutex_.lock(); }, unlock, unlock) == 0 ? true
                                                                        : throw std::bad_alloc{};
    }();
  }

  void* allocate(std::size_t bytes, std::size_t alignment) {
    if (bytes < least_bytes) {
      return allocate_memory(bytes, alignment);
    }
    const std::lock_guard lock{mutex_};
    Buffer buffer{nullptr, bytes};
    const auto fit = std::find_if(spare_.begin(), spare_.end(), [&](const Buffer& spare) {
      return spare.bytes >= bytes && spare.bytes / 2 <= bytes &&
             reinterpret_cast<std::uintptr_t>(spare.base) % alignment == 0;
    });
    if (fit != spare_.end()) {
      buffer = *fit;
      spare_bytes_ -= buffer.bytes;
      spare_.erase(fit);
    } else {
      try {
        buffer.base = allocate_memory(bytes, alignment);
      } catch (const Error&) {
        keep_at_most(0);
        buffer.base = allocate_memory(bytes, alignment);
      }
    }
    if (buffer.bytes <= most_bytes) {
      try {
        lent_.emplace(buffer.base, buffer.bytes);
      } catch (...) {
        free_memory(buffer.base);
        throw;
      }
    }
    return buffer.base;
  }

  void free(void* base) {
    const std::lock_guard lock{mutex_};
    if (const auto lent = lent_.extract(base)) {
      keep_at_most(most_bytes - lent.mapped());
      spare_.insert(spare_.begin(), {base, lent.mapped()});
      spare_bytes_ += lent.mapped();
    } else if (std::any_of(spare_.begin(), spare_.end(),
                           [base](const Buffer& spare) { return spare.base == base; })) {
      throw Error{ErrorCode::invalid_argument, "this memory has already been freed"};
    } else {
      free_memory(base);
    }
  }

private:
  struct Buffer {
    void* base;
    std::size_t bytes;
  };

  static constexpr std::size_t least_bytes = std::size_t{2} << 20;
  static constexpr std::size_t most_bytes = std::size_t{128} << 20;

  void keep_at_most(std::size_t bytes) {
    for (; spare_bytes_ > bytes; spare_.pop_back()) {
      free_memory(spare_.back().base);
      spare_bytes_ -= spare_.back().bytes;
    }
  }

  static inline std::mutex mutex_;
  std::map<void*, std::size_t> lent_;
  std::vector<Buffer> spare_; ///< the last freed first; never past its capacity
  std::size_t spare_bytes_ = 0;
};

} // namespace farside::mpi
