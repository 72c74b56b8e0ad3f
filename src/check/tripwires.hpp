#pragma once

// Two ways to notice that the program has touched memory, neither of which disturbs one that has
// not.

#include "core/os/descriptor.hpp"

#include <sys/types.h>

#include <cstddef>
#include <memory>
#include <span>

struct perf_event_mmap_page;

namespace farside::check {

/// Has a debug register note one thread's loads and stores on the first word of some memory, but
/// for those of the C library. A thread has about four.
class Watchpoint {
public:
  Watchpoint() = default;
  /// Stays empty if the kernel refuses, and `errno` says why. 0 is the calling thread.
  explicit Watchpoint(std::span<const std::byte> memory, pid_t thread = 0) noexcept;

  explicit operator bool() const noexcept { return samples_ != nullptr; }
  [[nodiscard]] bool is_touched() const noexcept;

private:
  struct Unmap {
    void operator()(perf_event_mmap_page* pages) const noexcept;
  };
  Descriptor counter_;
  std::unique_ptr<perf_event_mmap_page, Unmap> samples_;
};

/// Setting a watchpoint takes a hundred times as long as holding an operation. So the first few
/// thousand get one, and then one in so many.
class WatchRation {
public:
  [[nodiscard]] bool grants() noexcept { return ++asked_ <= 4096 || asked_ % 61 == 0; }

private:
  std::size_t asked_ = 0;
};

/// Protects the pages that lie wholly within some writable memory, until any thread touches one. No
/// other page is protected, since a system call on a neighbour would then fail.
class PageGuard {
public:
  /// Does nothing if there are no such pages, or too many guards.
  explicit PageGuard(std::span<std::byte> memory) noexcept;
  PageGuard(const PageGuard&) = delete;
  PageGuard& operator=(const PageGuard&) = delete;
  ~PageGuard();

  [[nodiscard]] bool is_touched() const noexcept;
  /// Before farside itself touches `memory`, since its threads take no signals.
  static void lift_all_on(std::span<const std::byte> memory) noexcept;

  struct Slot;

private:
  Slot* slot_ = nullptr;
};

} // namespace farside::check
