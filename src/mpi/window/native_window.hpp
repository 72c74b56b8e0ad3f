#pragma once

#include <farside/raw_window.hpp>

namespace farside::mpi {

/// A RawWindow with the inlined halves of its calls laid open, for the short cuts.
class NativeWindow : public RawWindow {
public:
  using RawWindow::operator=;

  // These either do nothing, or do all in one instruction.
  using RawWindow::try_compare_swap;
  using RawWindow::try_fetch;

  static void order_memory() noexcept { detail::full_fence(); }
};

} // namespace farside::mpi
