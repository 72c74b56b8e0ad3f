#pragma once

#include <farside/raw_window.hpp>

#include <atomic>
#include <utility>

namespace farside::mpi {

/// Set by every operation that may leave a store of this thread's on its way to a mapped segment.
extern __thread bool has_loose_stores __attribute__((tls_model("initial-exec")));

/// A RawWindow whose flush skips the memory fence when there is nothing to order, as after a get or
/// an atomic instruction. The native flush cannot, because it also covers stores through pointers.
/// In MPI those are the business of MPI_Win_sync.
class NativeWindow : public RawWindow {
public:
  explicit NativeWindow(RawWindow window) noexcept : RawWindow{std::move(window)} {}

  // These either do nothing, or do all in one instruction that is a fence itself.
  using RawWindow::try_compare_swap;
  using RawWindow::try_fetch;

  [[gnu::always_inline]] void flush_operations(int rank) const {
    if (loads_stay_in_order && !has_loose_stores && is_quiet(rank)) {
      std::atomic_signal_fence(std::memory_order_seq_cst);
    } else {
      flush(rank);
      has_loose_stores = false;
    }
  }

  static void order_memory() noexcept { detail::full_fence(); }

private:
#if defined(__x86_64__)
  static constexpr bool loads_stay_in_order = true;
#else
  static constexpr bool loads_stay_in_order = false;
#endif
};

} // namespace farside::mpi
