#include "limits.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace bench {
namespace {

/// Zeroed pages of the kind that ranks share.
class SharedWords {
public:
  explicit SharedWords(std::size_t count) {
    void* const memory = mmap(nullptr, count * sizeof(Word), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
      throw std::system_error{errno, std::generic_category(), "cannot map shared memory"};
    }
    words_ = {static_cast<Word*>(memory), count};
  }
  SharedWords(const SharedWords&) = delete;
  SharedWords& operator=(const SharedWords&) = delete;
  ~SharedWords() { munmap(words_.data(), words_.size_bytes()); }
  [[nodiscard]] std::span<Word> words() const { return words_; }

private:
  std::span<Word> words_;
};

/// The cheapest full fence, whichever one the compiler would choose.
[[gnu::always_inline]] inline void fence() {
#ifdef __x86_64__
  asm volatile("lock orl $0, -160(%%rsp)" ::: "memory", "cc");
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

Word load(Word& word) { return std::atomic_ref{word}.load(std::memory_order_relaxed); }

/// Rank 0 times `state = body(words, state)` on the samples, while the others wait as a target
/// would. `check(words, state, iterations)` judges the end.
template <class Body, class Check> Reading time_bare(const Step& step, Body body, Check check) {
  const SharedWords memory{words_in(std::max(step.size, mebibyte))};
  fill_samples(memory.words());
  const bool works = step.world.rank() == 0;
  Word last = 0;
  const Timing timing = measure(step, [&](Word first, Word end) {
    Word* const words = memory.words().data();
    const Body copy = body; // so that its captures stay in registers
    Word state = last;
    for (first = works ? first : end; first != end; ++first) {
      state = copy(words, state);
      keep(state);
    }
    last = state;
  });
  return {{latency(timing)}, !works || check(memory.words(), last, timing.iterations)};
}

bool loaded_first(std::span<Word> /*words*/, Word state, Word /*iterations*/) {
  return state == sample(0);
}

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
[[gnu::target_clones("avx512f", "avx2", "default")]]
#endif
void add_words(Word* __restrict sums, const Word* __restrict terms, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    sums[i] += terms[i];
  }
}

} // namespace

Reading bare_store(const Step& step) {
  return time_bare(
      step,
      [](Word* words, Word state) {
        std::atomic_ref{*words}.store(state, std::memory_order_relaxed);
        fence();
        return state;
      },
      [](std::span<Word> words, Word state, Word) { return words[0] == state; });
}

Reading bare_load(const Step& step) {
  return time_bare(
      step, [](Word* words, Word) { return load(*words); }, loaded_first);
}

Reading bare_load_chain(const Step& step) {
  const SharedWords memory{chain_links};
  fill_chain(memory.words());
  return time_bare(
      step, [links = memory.words().data()](Word*, Word next) { return load(links[next]); },
      [](std::span<Word>, Word next, Word count) { return next == count % chain_links; });
}

Reading bare_fetch_add(const Step& step) {
  return time_bare(
      step, [](Word* words, Word) { return std::atomic_ref{*words}.fetch_add(1); },
      [](std::span<Word>, Word old, Word count) { return old == sample(0) + count - 1; });
}

Reading bare_copy(const Step& step) {
  const Buffer zeros{words_in(step.size)};
  return time_bare(
      step,
      [&](Word* words, Word state) {
        std::memcpy(words, zeros.words().data(), step.size);
        fence();
        return state;
      },
      [&](std::span<Word> words, Word, Word) { return holds_samples(words, step.size, 0); });
}

Reading bare_add(const Step& step) {
  const Buffer terms = samples(words_in(step.size));
  return time_bare(
      step,
      [&](Word* words, Word state) {
        add_words(words, terms.words().data(), terms.words().size());
        fence();
        return state;
      },
      [&](std::span<Word> words, Word, Word count) {
        return holds_samples(words, step.size, count + 1);
      });
}

Reading bare_resident(const Step& step) {
  const Word bytes = step.world.largest(step.beginning.resident);
  return {{{"Resident", "MB", static_cast<double>(bytes) / 1e6}}, bytes > 0};
}

} // namespace bench
