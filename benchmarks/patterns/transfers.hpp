#pragma once

// One origin and one target: the patterns of the OSU one-sided benchmarks, and their kin.

#include "epochs.hpp"

namespace bench {

struct Outcome {
  Timing timing;
  bool valid;
};

/// `burst` puts to consecutive places in each iteration.
template <class Window> Outcome put_bursts(const Step& step, Roles roles, std::size_t burst) {
  const std::size_t total = step.size * burst;
  Arena<Window> arena{step, std::move(roles), words_in(total)};
  const Buffer buffer = samples(words_in(total));
  const auto source = std::as_bytes(buffer.words());
  const Timing timing = arena.time([=, size = step.size](Window& window, Place to, auto&, Word) {
    for (std::size_t offset = 0; offset != total; offset += size) {
      window.put_bytes(source.subspan(offset, size), to.rank, to.index * sizeof(Word) + offset);
    }
  });
  return {timing, !arena.is_target() || holds_samples(arena.local(), total)};
}

template <class Window> Outcome get_bursts(const Step& step, std::size_t burst) {
  const std::size_t total = step.size * burst;
  Arena<Window> arena{step, one_way(step.world), words_in(total), Contents::samples};
  const Buffer buffer{words_in(total)};
  const auto result = std::as_writable_bytes(buffer.words());
  const Timing timing = arena.time([=, size = step.size](Window& window, Place from, auto&, Word) {
    for (std::size_t offset = 0; offset != total; offset += size) {
      window.get_bytes(result.subspan(offset, size), from.rank, from.index * sizeof(Word) + offset);
    }
  });
  return {timing, !arena.is_origin() || holds_samples(buffer.words(), total)};
}

inline Reading as_latency(Outcome outcome) { return {{latency(outcome.timing)}, outcome.valid}; }
inline Reading as_bandwidth(Outcome outcome, std::size_t bytes) {
  return {{{"Bandwidth", "MB/s", static_cast<double>(bytes) / outcome.timing.seconds / 1e6}},
          outcome.valid};
}
inline std::size_t burst_of(const Step& step) { return step.options.burst.value_or(64); }

// At 8 bytes, the latency patterns use the calls for one element, as a program would.

template <class Window> Reading put_latency(const Step& step) {
  if (step.size != sizeof(Word)) {
    return as_latency(put_bursts<Window>(step, one_way(step.world), 1));
  }
  Arena<Window> arena{step, one_way(step.world), 1};
  const Timing timing = arena.time([](Window& window, Place to, Operands& operands, Word) {
    window.put(operands.value, to.rank, to.index);
  });
  return {{latency(timing)}, !arena.is_target() || arena.local()[0] == 1};
}

template <class Window> Reading get_latency(const Step& step) {
  if (step.size != sizeof(Word)) {
    return as_latency(get_bursts<Window>(step, 1));
  }
  Arena<Window> arena{step, one_way(step.world), 1, Contents::samples};
  const Timing timing = arena.time([](Window& window, Place from, Operands& operands, Word) {
    window.get(operands.result, from.rank, from.index);
  });
  return {{latency(timing)}, !arena.is_origin() || arena.operands().result == sample(0)};
}

/// Each get reads the index of the next, so that the processor cannot overlap them.
template <class Window> Reading get_chain(const Step& step) {
  Arena<Window> arena{step, one_way(step.world), chain_links};
  fill_chain(arena.local());
  settle(step.world);
  const Timing timing = arena.time([](Window& window, Place from, Operands& operands, Word) {
    window.get(operands.result, from.rank, from.index + static_cast<std::size_t>(operands.result));
  });
  return {{latency(timing)},
          !arena.is_origin() || arena.operands().result == timing.iterations % chain_links};
}

template <class Window> Reading acc_latency(const Step& step) {
  Arena<Window> arena{step, one_way(step.world), words_in(step.size)};
  const Buffer buffer = samples(words_in(step.size));
  const std::span<const Word> source = buffer.words();
  const auto one = [](Window& window, Place to, Operands& operands, Word) {
    window.add(operands.value, to.rank, to.index);
  };
  const auto many = [source](Window& window, Place to, auto&, Word) {
    window.add(source, to.rank, to.index);
  };
  const Timing timing = source.size() == 1 ? arena.time(one) : arena.time(many);
  return {{latency(timing)},
          !arena.is_target() || holds_samples(arena.local(), step.size, timing.iterations)};
}

template <class Window> Reading get_acc_latency(const Step& step) {
  Arena<Window> arena{step, one_way(step.world), words_in(step.size)};
  const Buffer source = samples(words_in(step.size));
  const Buffer result{words_in(step.size)};
  const Timing timing = arena.time([&](Window& window, Place at, auto&, Word) {
    window.get_add(source.words(), result.words(), at.rank, at.index);
  });
  return {
      {latency(timing)},
      (!arena.is_target() || holds_samples(arena.local(), step.size, timing.iterations)) &&
          (!arena.is_origin() || holds_samples(result.words(), step.size, timing.iterations - 1))};
}

/// Whether `origins` ranks raised the first word by one in each iteration, and saw it rise.
template <class Window>
bool counted(const Arena<Window>& arena, const Timing& timing, int origins) {
  const Word total = timing.iterations * origins;
  const Word seen = arena.operands().result;
  return (!arena.is_target() || arena.local()[0] == total) &&
         (!arena.is_origin() || (seen >= timing.iterations - 1 && seen < total));
}

template <class Window> Reading fetch_adds(const Step& step, Roles roles, int origins) {
  Arena<Window> arena{step, std::move(roles), 1};
  const Timing timing = arena.time([](Window& window, Place at, Operands& operands, Word) {
    window.fetch_add(operands.value, operands.result, at.rank, at.index);
  });
  return {{latency(timing)}, counted(arena, timing, origins)};
}

template <class Window> Reading fop_latency(const Step& step) {
  return fetch_adds<Window>(step, one_way(step.world), 1);
}

template <class Window> Reading hot_word(const Step& step) {
  return fetch_adds<Window>(step, all_to_last(step.world), step.world.size());
}

/// Every swap succeeds.
template <class Window> Reading cas_latency(const Step& step) {
  Arena<Window> arena{step, one_way(step.world), 1};
  const Timing timing = arena.time([](Window& window, Place at, Operands& operands, Word count) {
    operands.expected = count;
    operands.value = count + 1;
    window.compare_swap(operands.expected, operands.value, operands.result, at.rank, at.index);
  });
  return {{latency(timing)}, counted(arena, timing, 1)};
}

template <class Window> Reading put_bw(const Step& step) {
  return as_bandwidth(put_bursts<Window>(step, one_way(step.world), burst_of(step)),
                      step.size * burst_of(step));
}

template <class Window> Reading get_bw(const Step& step) {
  return as_bandwidth(get_bursts<Window>(step, burst_of(step)), step.size * burst_of(step));
}

template <class Window> Reading put_bibw(const Step& step) {
  return as_bandwidth(put_bursts<Window>(step, both_ways(step.world), burst_of(step)),
                      2 * step.size * burst_of(step));
}

template <class Window> Reading exchange(const Step& step) {
  return as_latency(put_bursts<Window>(step, both_ways(step.world), 1));
}

template <class Window, bool adding> Reading scattered(const Step& step) {
  const std::size_t count = step.options.burst.value_or(4096);
  if (!adding && count > usual_words) {
    throw UsageError{"scattered_put takes -W up to " + std::to_string(usual_words) +
                     ", since puts in one epoch must not overlap"};
  }
  Arena<Window> arena{step, one_way(step.world), usual_words};
  const std::vector<int> order = scattered_indices(count);
  const Buffer buffer = samples(count);
  const Timing timing = arena.time([count, indices = order.data(), values = buffer.words().data()](
                                       Window& window, Place to, auto&, Word) {
    for (std::size_t i = 0; i != count; ++i) {
      const std::size_t index = to.index + static_cast<std::size_t>(indices[i]);
      if constexpr (adding) {
        window.add(values[i], to.rank, index);
      } else {
        window.put(values[i], to.rank, index);
      }
    }
  });
  return {{latency(timing, count)},
          !arena.is_target() ||
              holds_scattered(arena.local(), order, adding ? timing.iterations : 1)};
}

template <class Window> Reading strided_put(const Step& step) {
  constexpr std::size_t stride = 8;
  const std::size_t words = words_in(step.size);
  Arena<Window> arena{step, one_way(step.world), words * stride};
  const Buffer source = samples(words);
  const typename Window::Shape shape{words, stride};
  const Timing timing = arena.time([&](Window& window, Place to, auto&, Word) {
    window.put(source.words(), shape, to.rank, to.index);
  });
  bool valid = true;
  for (std::size_t i = 0; arena.is_target() && i != words * stride; ++i) {
    valid = valid && arena.local()[i] == (i % stride == 0 ? sample(i / stride) : 0);
  }
  return {{latency(timing)}, valid};
}

} // namespace bench
