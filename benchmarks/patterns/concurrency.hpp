#pragma once

// Patterns in which more than one thread or rank is busy. None of them takes -s.

#include "transfers.hpp"

#include <future>
#include <thread>

namespace bench {

/// Each of `size` threads puts bursts of words to pages of its own, and flushes each burst.
template <class Window> Reading message_rate(const Step& step) {
  const std::size_t threads = step.size;
  const std::size_t burst = burst_of(step);
  const std::size_t spacing = burst + 1024;
  Arena<Window> arena{step, one_way(step.world), threads * spacing};
  const Buffer buffer = samples(burst);
  const auto work = [&](std::size_t thread, Word bursts) {
    typename Window::Lane lane{arena.window(), step.options.shared_context};
    const Place to{arena.place().rank, arena.place().index + thread * spacing};
    const std::span<const Word> values = buffer.words();
    for (; bursts != 0; --bursts) {
      for (std::size_t i = 0; i != values.size(); ++i) {
        lane.put(values[i], to.rank, to.index + i);
      }
      lane.flush(to.rank);
    }
  };
  arena.window().open();
  const Timing timing = measure_alone(step, [&](Word first, Word end) {
    std::vector<std::future<void>> others;
    for (std::size_t thread = 1; thread < threads; ++thread) {
      others.push_back(std::async(std::launch::async, work, thread, end - first));
    }
    work(0, end - first);
    for (auto& other : others) {
      other.get();
    }
  });
  arena.window().close();
  settle(step.world);
  bool valid = true;
  for (std::size_t thread = 0; arena.is_target() && thread < threads; ++thread) {
    valid = valid && holds_samples(arena.local().subspan(thread * spacing), burst * sizeof(Word));
  }
  return {{{"Rate", "Mop/s", static_cast<double>(threads * burst) / timing.seconds / 1e6}}, valid};
}

/// Busy, and in no library.
inline void compute_for(Clock::duration duration) {
  for (const auto end = Clock::now() + duration; Clock::now() < end;) {
  }
}

/// One fetch-add, 5 ms into the target's 100 ms of computing. The median of a few.
template <class Window> Reading busy_target(const Step& step) {
  using namespace std::chrono_literals;
  Arena<Window> arena{step, one_way(step.world), 1};
  Window& window = arena.window();
  const Word one = 1;
  Word old = 0;
  const auto fetch_add = [&] {
    const auto start = Clock::now();
    window.fetch_add(one, old, arena.place().rank, arena.place().index);
    window.flush(arena.place().rank);
    return seconds_since(start);
  };
  window.open();
  if (arena.is_origin()) {
    fetch_add(); // connects
  }
  std::vector<double> times(step.options.iterations.value_or(
      std::max<std::size_t>(3, static_cast<std::size_t>(step.options.seconds * 10))));
  for (double& time : times) {
    step.world.barrier();
    if (arena.is_origin()) {
      compute_for(5ms);
      time = fetch_add();
    } else if (arena.is_target()) {
      compute_for(100ms);
    }
  }
  window.close();
  settle(step.world);
  const auto count = static_cast<Word>(times.size());
  return {{latency({median(times), count})},
          (!arena.is_origin() || old == count) &&
              (!arena.is_target() || arena.local()[0] == count + 1)};
}

/// The first and the last rank hand a message back and forth. `send(window, to, message)` and
/// `await(window, count)` are the protocol; a message's first and last words are its number.
template <class Window, class Send, class Await>
Reading ping_pong(const Step& step, Send send, Await await) {
  const std::size_t words = words_in(step.size);
  Arena<Window> arena{step, both_ways(step.world), words + 1};
  Window& window = arena.window();
  const Buffer buffer{words};
  const std::span<Word> message = buffer.words();
  const bool serves = step.world.rank() == 0;
  bool valid = true;
  window.open();
  const Timing timing = measure(step, [&](Word first, Word end) {
    for (Word number = first + 1; arena.is_origin() && number <= end; ++number) {
      message.front() = message.back() = number;
      if (serves) {
        send(window, arena.place(), message);
      }
      await(window, number);
      valid = valid && window.local()[0] == number && window.local()[words - 1] == number;
      if (!serves) {
        send(window, arena.place(), message);
      }
    }
  });
  window.close();
  return {{latency(timing, 2)}, valid};
}

/// The flag follows the data, and is only flushed locally, which is all that it takes to send it.
template <class Window> Reading flag_pingpong(const Step& step) {
  const std::size_t flag = words_in(step.size);
  const auto send = [flag](Window& window, Place to, std::span<const Word> message) {
    window.put_bytes(std::as_bytes(message), to.rank, to.index * sizeof(Word));
    window.flush(to.rank);
    window.put(message.front(), to.rank, to.index + flag);
    window.flush_local(to.rank);
  };
  const auto await = [flag](Window& window, Word number) {
    const std::atomic_ref<Word> raised{window.local()[flag]};
    for (unsigned polls = 1; raised.load(std::memory_order_acquire) != number; ++polls) {
      window.poll();
      if (polls % 1024 == 0) {
        std::this_thread::yield();
      }
    }
  };
  return ping_pong<Window>(step, send, await);
}

template <class Window> Reading signal_pingpong(const Step& step) {
  if constexpr (Window::native) {
    return ping_pong<Window>(
        step,
        [](Window& window, Place to, std::span<const Word> message) {
          window.put_with_signal(message, to.rank, to.index);
        },
        [](Window& window, Word number) { window.wait_for_signals(number); });
  } else {
    throw UsageError{"MPI has no put with a signal: use --api native, or flag_pingpong"};
  }
}

} // namespace bench
