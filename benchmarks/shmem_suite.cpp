// OpenSHMEM's patterns. They keep to version 1.4, so that every implementation can build them.

#include "suite.hpp"

#include <shmem.h>

#include <algorithm>
#include <array>
#include <type_traits>

namespace bench {
namespace {

static_assert(std::is_same_v<Word, long>);

/// A zeroed block of the symmetric heap. Collective.
class Block {
public:
  explicit Block(std::size_t count)
      : words_{static_cast<Word*>(shmem_calloc(count, sizeof(Word))), count} {
    if (words_.data() == nullptr) {
      throw std::runtime_error{"the symmetric heap is too small: raise SHMEM_SYMMETRIC_SIZE"};
    }
    shmem_barrier_all(); // not every implementation zeroes before its own
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { shmem_free(words_.data()); }

  [[nodiscard]] std::span<Word> words() const { return words_; }
  [[nodiscard]] Word* at(std::size_t index = 0) const { return &words_[index]; }

private:
  std::span<Word> words_;
};

class ShmemWorld final : public World {
public:
  ShmemWorld() : World{(shmem_init(), shmem_my_pe()), shmem_n_pes()} {}
  ShmemWorld(const ShmemWorld&) = delete;
  ShmemWorld& operator=(const ShmemWorld&) = delete;
  ~ShmemWorld() override { shmem_finalize(); }

  void barrier() override { shmem_barrier_all(); }
  std::vector<Word> gather(Word value) override {
    static Word own;
    own = value;
    std::vector<Word> all;
    all.reserve(static_cast<std::size_t>(size()));
    barrier();
    for (int pe = 0; pe < size(); ++pe) {
      all.push_back(shmem_long_g(&own, pe));
    }
    barrier();
    return all;
  }
};

bool is_origin(const Step& step) { return step.world.rank() == 0; }
bool is_target(const Step& step) { return step.world.rank() == step.world.last(); }

/// Times `work(target, iteration)` on PE 0, while the others wait in a barrier.
template <class Work> Timing one_way(const Step& step, Work work) {
  return measure(step, [&, target = step.world.last()](Word first, Word end) {
    for (Word iteration = is_origin(step) ? first : end; iteration != end; ++iteration) {
      work(target, iteration);
    }
  });
}

/// Times `work(iteration)` on every PE.
template <class Work> Timing all_together(const Step& step, Work work) {
  return measure(step, [&](Word first, Word end) {
    for (Word iteration = first; iteration != end; ++iteration) {
      work(iteration);
    }
  });
}

Reading p_on(const Step& step, Word* word) {
  const Timing timing = one_way(step, [word](int target, Word iteration) {
    shmem_long_p(word, iteration + 1, target);
    shmem_quiet();
  });
  return {{latency(timing)}, !is_target(step) || *word == timing.iterations};
}

Reading fetch_add_on(const Step& step, Word* word) {
  Word last = -1;
  const Timing timing = one_way(step, [word, &last](int target, Word) {
    last = shmem_long_atomic_fetch_add(word, 1, target);
  });
  return {{latency(timing)}, !is_origin(step) || last + 1 == timing.iterations};
}

template <auto pattern> Reading on_heap(const Step& step) {
  return pattern(step, Block{usual_words}.at());
}

template <auto pattern> Reading on_global(const Step& step) {
  static Word global;
  global = 0;
  return pattern(step, &global);
}

Reading g_on(const Step& step, Word* word) {
  *word = step.world.rank();
  Word total = 0;
  const Timing timing =
      one_way(step, [word, &total](int target, Word) { total += shmem_long_g(word, target); });
  return {{latency(timing)}, !is_origin(step) || total == timing.iterations * step.world.last()};
}

enum class Scatter { put, add, get };

template <Scatter kind> Reading scattered(const Step& step) {
  const Block table{usual_words};
  const std::vector<int> indices = scattered_indices(step.options.burst.value_or(4096));
  const Buffer buffer = samples(indices.size());
  const std::span<Word> values = buffer.words();
  if (kind == Scatter::get) {
    fill_samples(table.words());
  }
  const Timing timing = one_way(step, [&](int target, Word) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      Word* const place = table.at(static_cast<std::size_t>(indices[i]));
      if constexpr (kind == Scatter::put) {
        shmem_long_p(place, values[i], target);
      } else if constexpr (kind == Scatter::add) {
        shmem_long_atomic_add(place, values[i], target);
      } else {
        shmem_long_get_nbi(&values[i], place, 1, target);
      }
    }
    shmem_quiet();
  });
  const auto is_fetched = [](Word value, int index) {
    return value == sample(static_cast<std::size_t>(index));
  };
  return {{latency(timing, values.size())},
          kind == Scatter::get
              ? !is_origin(step) || std::ranges::equal(values, indices, is_fetched)
              : !is_target(step) || holds_scattered(table.words(), indices,
                                                    kind == Scatter::add ? timing.iterations : 1)};
}

Reading put_latency(const Step& step) {
  const Block block{words_in(step.size)};
  const Buffer source = samples(words_in(step.size));
  const Timing timing = one_way(step, [&](int target, Word) {
    shmem_putmem(block.at(), source.words().data(), step.size, target);
    shmem_quiet();
  });
  return {{latency(timing)}, !is_target(step) || holds_samples(block.words(), step.size)};
}

Reading fence_pingpong(const Step& step) {
  const Block data{1};
  const Block flag{1};
  const int partner = step.world.last() - step.world.rank();
  bool valid = true;
  const auto send = [&](Word number) {
    shmem_long_p(data.at(), number, partner);
    shmem_fence();
    shmem_long_p(flag.at(), number, partner);
  };
  const auto receive = [&](Word number) {
    shmem_long_wait_until(flag.at(), SHMEM_CMP_EQ, number);
    valid = valid && *data.at() == number;
  };
  const Timing timing = all_together(step, [&](Word iteration) {
    if (is_origin(step)) {
      send(iteration + 1);
      receive(iteration + 1);
    } else if (is_target(step)) {
      receive(iteration + 1);
      send(iteration + 1);
    }
  });
  return {{latency(timing)}, valid};
}

/// Takes many locks in turn, since the cost of each depends on which PE keeps it.
Reading lock_latency(const Step& step) {
  const Block locks{64};
  const Block data{1};
  const Timing timing = one_way(step, [&](int target, Word iteration) {
    for (Word& lock : locks.words()) {
      shmem_set_lock(&lock);
      shmem_long_p(data.at(), iteration + 1, target);
      shmem_clear_lock(&lock);
    }
  });
  return {{latency(timing, locks.words().size())},
          !is_target(step) || *data.at() == timing.iterations};
}

Reading barrier_latency(const Step& step) {
  const Block arrived{1};
  const Timing timing = all_together(step, [](Word) { shmem_barrier_all(); });
  shmem_long_atomic_add(arrived.at(), 1, 0);
  shmem_barrier_all();
  return {{latency(timing)}, !is_origin(step) || *arrived.at() == step.world.size()};
}

Reading sum_latency(const Step& step) {
  const std::size_t count = words_in(step.size);
  const Block source{count};
  // Two of each, since a call may not use those of the one before.
  const Block results{2 * count};
  const std::size_t work_words =
      std::max<std::size_t>(count / 2 + 1, SHMEM_REDUCE_MIN_WRKDATA_SIZE);
  const Block work{2 * work_words};
  const Block syncs{2 * std::size_t{SHMEM_REDUCE_SYNC_SIZE}};
  fill_samples(source.words());
  std::ranges::fill(syncs.words(), SHMEM_SYNC_VALUE);
  const Timing timing = all_together(step, [&, pes = step.world.size()](Word iteration) {
    const auto turn = static_cast<std::size_t>(iteration % 2);
    shmem_long_sum_to_all(results.at(turn * count), source.at(), static_cast<int>(count), 0, 0, pes,
                          work.at(turn * work_words), syncs.at(turn * SHMEM_REDUCE_SYNC_SIZE));
  });
  return {{latency(timing)}, holds_samples(results.words(), step.size, step.world.size())};
}

Reading malloc_free(const Step& step) {
  bool valid = true;
  const Timing timing = all_together(step, [&](Word) {
    void* const block = shmem_malloc(step.size);
    valid = valid && block != nullptr;
    shmem_free(block);
  });
  return {{latency(timing)}, valid};
}

} // namespace

Suite shmem_suite() {
  constexpr Axis word{"Size", 8, 8, 2, 0};
  // clang-format off
  return {{
    {"p_latency", word, on_heap<p_on>, "a p and a quiet"},
    {"g_latency", word, on_heap<g_on>, "a g"},
    {"fop_latency", word, on_heap<fetch_add_on>, "a fetch-add"},
    {"put_latency", {"Size", 1, mebibyte}, put_latency, "a put and a quiet"},
    {"scattered_put", word, scattered<Scatter::put>, "one of many p all over 1 MiB"},
    {"scattered_acc", word, scattered<Scatter::add>, "one of many adds all over 1 MiB"},
    {"scattered_get", word, scattered<Scatter::get>, "one of many non-blocking gets all over 1 MiB"},
    {"global_p", word, on_global<p_on>, "a p to a global variable, and a quiet"},
    {"global_fop", word, on_global<fetch_add_on>, "a fetch-add on a global variable"},
    {"fence_pingpong", word, fence_pingpong, "data, fence, flag, and the same back"},
    {"lock_latency", word, lock_latency, "setting a lock, a p, and clearing it"},
    {"barrier", word, barrier_latency, "shmem_barrier_all"},
    {"sum", {"Size", 8, mebibyte, 2, 8}, sum_latency, "a sum of 64-bit integers over all PEs"},
    {"alloc_free", {"Size", 4096, 4096}, malloc_free, "shmem_malloc and shmem_free"},
  },
  []() -> std::unique_ptr<World> { return std::make_unique<ShmemWorld>(); }};
  // clang-format on
}

} // namespace bench
