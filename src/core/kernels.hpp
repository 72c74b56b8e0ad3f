#pragma once

#include <farside/element.hpp>

#include <cstddef>

namespace farside {

/// target[i] = op(target[i], source[i]), not atomically. Neither pointer need be aligned, and a
/// ValueIndex's padding is left alone. Signed integers wrap.
using Kernel = void (*)(std::byte* target, const std::byte* source, std::size_t count) noexcept;

/// The best kernel for this CPU: one table look-up. `supports(type, op)` must hold. The kernel
/// of `no_op` reads nothing.
Kernel kernel_for(ElementType type, Op op) noexcept;

} // namespace farside
