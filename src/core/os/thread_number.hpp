#pragma once

#include <cstddef>
#include <cstdint>

namespace farside {

/// Threads beyond so many living ones have the number 0.
inline constexpr std::size_t thread_numbers = 512;

/// This thread's `detail::thread_number`, which it gets here if it has none and one is free.
std::uint32_t number_this_thread() noexcept;

} // namespace farside
