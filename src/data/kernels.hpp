#pragma once

#include "data/scattered.hpp"

#include <farside/element.hpp>

#include <cstddef>

namespace farside {

/// target[i] = op(target[i], source[i]), not atomically. Neither pointer need be aligned, and a
/// ValueIndex's padding is left alone. Signed integers wrap.
using Kernel = void (*)(std::byte* target, const std::byte* source, std::size_t count) noexcept;

/// The best kernel for this CPU: one table look-up. `supports(type, op)` must hold. The kernel
/// of `no_op` reads nothing.
Kernel kernel_for(ElementType type, Op op) noexcept;

/// The same operation on single elements.
struct ElementKernels {
  /// On one that is aligned, by the CPU's atomics. `result` may be null. This and the next are null
  /// above 8 bytes.
  void (*atomically)(std::byte* target, const std::byte* source, std::byte* result) noexcept;
  /// The same on many. Returns how many it has done: it stops at one that is misaligned.
  std::size_t (*each_atomically)(std::byte* base, const Scattered& elements) noexcept;
  /// On many, in their order and not atomically, in a segment whose offset 0 is at `base`.
  void (*plainly)(std::byte* base, const Scattered& elements) noexcept;
};

const ElementKernels& element_kernels_for(ElementType type, Op op) noexcept;

/// In rising order. The baseline is what the compiler targets: SSE2 on x86-64, NEON on Arm.
enum class InstructionSet { baseline, avx2, avx512 };

InstructionSet best_instruction_set() noexcept;
/// For a `set` up to the best. Every set gives the same results.
Kernel kernel_for(ElementType type, Op op, InstructionSet set) noexcept;

} // namespace farside
