#pragma once

// What the library costs besides its operations, and how that grows.

#include "../footprint.hpp"
#include "epochs.hpp"

#include <array>
#include <deque>
#include <random>

namespace bench {

/// Collective. Every rank puts a word to the next, and returns whether it got the previous one's.
template <class Window> bool pass_on(World& world, Window& window) {
  const int next = (world.rank() + 1) % world.size();
  const Word mine = next + 1;
  window.local()[0] = 0;
  const auto index = world.value_of(next, static_cast<Word>(window.first()));
  window.open();
  window.put(mine, next, static_cast<std::size_t>(index));
  window.close();
  settle(world);
  return window.local()[0] == world.rank() + 1;
}

/// The most that any rank has of `amount`, in `units`.
inline double most(World& world, Word amount, double units) {
  return static_cast<double>(world.largest(amount)) / units;
}

template <class Window> Reading alloc_free(const Step& step) {
  const Timing timing = measure(step, [&](Word first, Word end) {
    for (; first != end; ++first) {
      const Window window{step.world, words_in(step.size), step.options.memory};
    }
  });
  Window window{step.world, words_in(step.size), step.options.memory};
  return {{latency(timing)}, pass_on(step.world, window)};
}

/// A program that takes all its buffers from the library: it keeps 16, of any size up to
/// `step.size`, and again and again frees the oldest and fills a new one.
template <class Window> Reading alloc_mem(const Step& step) {
  std::array<std::span<std::byte>, 16> live;
  std::minstd_rand sizes; // NOLINT(cert-msc*): every contender gets the same
  bool valid = true;
  const auto release = [&](std::span<std::byte> buffer) {
    if (!buffer.empty()) {
      valid = valid && buffer.front() == buffer.back();
      Window::free_memory(buffer.data());
    }
  };
  const Timing timing = measure(step, [&](Word first, Word end) {
    for (auto round = static_cast<std::size_t>(first); first != end; ++first, ++round) {
      std::span<std::byte>& buffer = live.at(round % live.size());
      release(buffer);
      const std::size_t bytes = 1 + sizes() % step.size;
      buffer = {static_cast<std::byte*>(Window::allocate_memory(bytes)), bytes};
      std::fill(buffer.begin(), buffer.end(), static_cast<std::byte>(round));
    }
  });
  std::for_each(live.begin(), live.end(), release);
  return {{latency(timing)}, valid};
}

/// From the end of MPI_Init until every rank has completed a put in a first, small window.
template <class Window> Reading startup(const Step& step) {
  Window window{step.world, 1, step.options.memory};
  const bool valid = pass_on(step.world, window);
  const std::chrono::nanoseconds elapsed = Clock::now() - step.beginning.time;
  const Word resident = resident_bytes();
  return {{{"Time", "ms", most(step.world, elapsed.count(), 1e6)},
           {"Growth", "MB", most(step.world, resident - step.beginning.resident, 1e6)},
           {"Resident", "MB", most(step.world, resident, 1e6)}},
          valid};
}

/// A flush of all targets with nothing outstanding, after each has been used.
template <class Window> Reading idle_flush(const Step& step) {
  Window window{step.world, 1, step.options.memory};
  window.local()[0] = 0;
  const std::vector<Word> firsts = step.world.gather(static_cast<Word>(window.first()));
  const Word one = 1;
  window.open();
  if (step.world.rank() == 0) {
    for (std::size_t rank = 0; rank < firsts.size(); ++rank) {
      window.put(one, static_cast<int>(rank), static_cast<std::size_t>(firsts[rank]));
    }
    window.flush_all();
  }
  const Timing timing = measure_alone(step, [&](Word first, Word end) {
    for (; first != end; ++first) {
      window.flush_all();
    }
  });
  window.close();
  settle(step.world);
  return {{latency(timing)}, window.local()[0] == one};
}

/// What one more window of a word costs the rank that pays most, as the mean of `size` live ones.
template <class Window> Reading window_cost(const Step& step) {
  World& world = step.world;
  Window first{world, 1, step.options.memory}; // pays for what all windows share
  const auto messages_sent = [&]() -> Word {
    if constexpr (Window::native) {
      return first.messages_sent();
    }
    return 0;
  };
  std::vector<std::optional<Window>> windows(step.size);
  const auto create_all = [&] {
    for (auto& window : windows) {
      window.emplace(world, 1, step.options.memory);
    }
  };
  create_all(); // fills the pools of messages, which are no part of a window
  for (auto& window : windows) {
    window.reset();
  }
  const Word heap = heap_bytes();
  const Word shared = shared_bytes();
  const Word messages = messages_sent();
  create_all();
  const Word sent = messages_sent() - messages;
  const Word grown = heap_bytes() - heap;
  const auto count = static_cast<double>(step.size);
  Reading reading{{{"Heap", "B", most(world, grown, count)},
                   {"Mapped", "B", most(world, shared_bytes() - shared, count)}},
                  pass_on(world, *windows.back())};
  if (Window::native) {
    reading.figures.push_back({"Messages", "count", most(world, sent, count)});
  }
  return reading;
}

/// `work(count, at_peak)` builds up `count` of something, calls `at_peak`, and takes it all down.
using Growth = std::function<void(std::size_t, const std::function<void()>&)>;

struct Scaling {
  std::vector<Figure> figures;
  Word rounds; ///< of the full size, besides one of size 1
};

inline Scaling scale(const Step& step, const Growth& work) {
  work(1, [] {}); // loads code and connects
  const Word before = resident_bytes();
  Word peak = 0;
  work(step.size, [&] { peak = resident_bytes(); });
  const Timing timing = measure(step, [&](Word first, Word end) {
    for (; first != end; ++first) {
      work(step.size, [] {});
    }
  });
  settle(step.world);
  return {{{"Time", "us", timing.seconds * 1e6},
           {"Memory", "kB", most(step.world, std::max<Word>(peak - before, 0), 1e3)}},
          timing.iterations + 1};
}

template <class Window> Reading many_windows(const Step& step) {
  bool valid = true;
  const Scaling scaling = scale(step, [&](std::size_t count, const auto& at_peak) {
    std::deque<Window> windows;
    while (windows.size() < count) {
      windows.emplace_back(step.world, 1, step.options.memory);
    }
    at_peak();
    valid = pass_on(step.world, windows.back()) && valid;
  });
  return {scaling.figures, valid};
}

/// The target attaches every other word of a buffer, the origin adds to each, and all detach.
template <class Window> Reading many_regions(const Step& step) {
  World& world = step.world;
  Window window{world, 1, Memory::dynamic};
  const Buffer buffer{2 * step.size};
  const bool is_target = world.rank() == world.last();
  const Word one = 1;
  const Scaling scaling = scale(step, [&](std::size_t count, const auto& at_peak) {
    std::size_t first = 0;
    for (std::size_t i = count; is_target && i-- > 0;) {
      first = window.attach(buffer.words().subspan(2 * i, 1));
    }
    first = static_cast<std::size_t>(world.value_of(world.last(), static_cast<Word>(first)));
    window.open();
    for (std::size_t i = 0; world.rank() == 0 && i < count; ++i) {
      window.add(one, world.last(), first + 2 * i);
    }
    window.close();
    settle(world);
    at_peak();
    for (std::size_t i = 0; is_target && i < count; ++i) {
      window.detach(buffer.words().subspan(2 * i, 1));
    }
  });
  bool valid = true;
  for (std::size_t i = 0; is_target && i < step.size; ++i) {
    valid = valid && buffer.words()[2 * i] == scaling.rounds + (i == 0 ? 1 : 0);
  }
  return {scaling.figures, valid};
}

/// Adds without a flush between them.
template <class Window> Reading many_pending(const Step& step) {
  Arena<Window> arena{step, one_way(step.world), 1};
  Window& window = arena.window();
  const Place to = arena.place();
  const Word one = 1;
  const Scaling scaling = scale(step, [&](std::size_t count, const auto& at_peak) {
    window.open();
    for (std::size_t i = 0; arena.is_origin() && i < count; ++i) {
      window.add(one, to.rank, to.index + i % 1024);
    }
    at_peak();
    window.close();
  });
  return {scaling.figures,
          !arena.is_target() || std::accumulate(arena.local().begin(), arena.local().end(),
                                                Word{0}) == scaling.rounds * Word(step.size) + 1};
}

/// Describes words at uneven distances, puts through that description, and drops it.
template <class Window> Reading many_blocks(const Step& step) {
  std::vector<int> indices = scattered_indices(step.size);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    indices[i] = static_cast<int>(4 * i) + indices[i] % 3;
  }
  Arena<Window> arena{step, one_way(step.world), 4 * step.size};
  Window& window = arena.window();
  const Buffer source = samples(step.size);
  window.open();
  const Scaling scaling = scale(step, [&](std::size_t count, const auto& at_peak) {
    if (arena.is_origin()) {
      const typename Window::Shape shape{std::span{indices}.first(count)};
      window.put(source.words().first(count), shape, arena.place().rank, arena.place().index);
      window.flush(arena.place().rank);
      at_peak();
    }
    step.world.barrier();
  });
  window.close();
  return {scaling.figures, !arena.is_target() || holds_scattered(arena.local(), indices, 1)};
}

} // namespace bench
