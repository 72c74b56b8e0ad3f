#pragma once

// The calls whose costs are counted, in the simulator and in real jobs alike.

#include <farside/farside.hpp>

#include <array>
#include <cstdint>
#include <functional>
#include <stdexcept>

namespace farside::simulation {

enum class Call : std::uint8_t { start, create, fence, error, first_use, later_use, free };
inline constexpr std::array call_names{"start",     "create",    "fence", "error",
                                       "first-use", "later-use", "free"};

/// `measure` is collective, and runs its work with nothing else going on.
inline void make_calls(const Team& world,
                       const std::function<void(Call, const std::function<void()>&)>& measure) {
  // Each bit of the distance is unlike the next, so that it takes as many links as any.
  const int far = (world.rank() + world.size() / 3 + 1) % world.size();
  Window<std::uint64_t> window;
  const auto use = [&] {
    window.put(1, {far, 0});
    window.flush(far);
  };
  measure(Call::create, [&] { window = Window<std::uint64_t>::allocate(world, 8); });
  measure(Call::fence, [&] { window.fence(); });
  measure(Call::error, [&] {
    try {
      const std::size_t alignment = world.rank() == world.size() / 2 ? 3 : 64;
      (void)Window<std::uint64_t>::allocate(world, 8, {.alignment = alignment});
    } catch (const Error& error) {
      if (error.rank() == world.size() / 2) {
        return;
      }
    }
    throw std::logic_error{"the ranks have not agreed on the error"};
  });
  measure(Call::first_use, use);
  measure(Call::later_use, use);
  if (window.local()[0] != 1) {
    throw std::logic_error{"a put has not arrived"};
  }
  measure(Call::free, [&] { window.free(); });
}

} // namespace farside::simulation
