#pragma once

#include "core/invariant.hpp"
#include "core/shortage.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <memory_resource>
#include <new>
#include <utility>

namespace farside::transport {

/// Keeps freed blocks for reuse, by powers of two. Not thread-safe, and it outlives its blocks.
/// The standard library's pool would do, but libstdc++ 12's crashes on a failed allocation.
class RecordPool final : public std::pmr::memory_resource {
public:
  RecordPool() = default;
  RecordPool(const RecordPool&) = delete;
  RecordPool& operator=(const RecordPool&) = delete;
  ~RecordPool() override {
    for (Free* block : free_) {
      while (block != nullptr) {
        ::operator delete(std::exchange(block, block->next));
      }
    }
  }

private:
  struct Free {
    Free* next;
  };

  static std::size_t power_for(std::size_t bytes) noexcept {
    return static_cast<std::size_t>(std::countr_zero(std::bit_ceil(std::max(bytes, sizeof(Free)))));
  }

  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    FARSIDE_ASSERT(alignment <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
    const std::size_t power = power_for(bytes);
    Free*& first = free_[power];
    return first != nullptr ? std::exchange(first, first->next)
                            : persist([power] { return ::operator new (std::size_t{1} << power); });
  }

  void do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) override {
    Free*& first = free_[power_for(bytes)];
    first = new (block) Free{first};
  }

  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  std::array<Free*, 64> free_{};
};

} // namespace farside::transport
