#include "tools/info/workbench.hpp"

#include "core/text.hpp"

#include <algorithm>
#include <chrono>

namespace farside::info {
namespace {

using Word = Workbench::Word;

WindowOptions declaring_atomics() {
  return {.name = "farside-info, declared",
          .nic_atomics = DeclaredAtomics{{ElementType::uint64}, {Op::sum}, true}};
}

/// An odd factor keeps different numbers apart, and spreads them over all bytes.
Word scrambled(Word number) { return number * 0x9e37'79b9'7f4a'7c15; }

Route route_between(const Stats& before, const Stats& after) {
  return {after.network_native.operations - before.network_native.operations,
          after.network_atomic.operations - before.network_atomic.operations,
          after.network_batched.operations - before.network_batched.operations,
          after.network_messages - before.network_messages};
}

bool has_result(Verb verb) {
  return verb == Verb::get || verb == Verb::fetch_add || verb == Verb::compare_swap;
}

} // namespace

Workbench::Workbench(const Runtime& runtime, int origin, int target, std::size_t capacity)
    : runtime_{runtime}, team_{runtime.world()}, origin_{origin}, target_{target},
      capacity_{capacity}, region_(is_target() ? capacity : 0),
      plain_{Window<Word>::allocate(team_, region_.size(), {.name = "farside-info, plain"})},
      declared_{Window<Word>::allocate(team_, region_.size(), declaring_atomics())},
      dynamic_{Window<Word>::create_dynamic(team_, {.name = "farside-info, dynamic"})} {
  team_.agree("attaching a region",
              [this] { region_index_ = is_target() ? dynamic_.attach(region_) : 0; });
  region_index_ = team_.allgather(region_index_)[static_cast<std::size_t>(target)];
}

const Window<Word>& Workbench::window() const {
  if (pattern_.service == Service::dynamic) {
    return dynamic_;
  }
  return pattern_.service == Service::declared_atomics ? declared_ : plain_;
}

std::span<Word> Workbench::exposed() {
  return pattern_.service == Service::dynamic ? region_ : window().local();
}

Word Workbench::initial(std::size_t index) const { return scrambled(salt_ + 2 * index); }
Word Workbench::operand(std::size_t index) const { return scrambled(salt_ + 2 * index + 1); }

Word Workbench::outcome(std::size_t index) const {
  switch (pattern_.verb) {
  case Verb::put:
  case Verb::compare_swap: return operand(index);
  case Verb::add:
  case Verb::fetch_add: return initial(index) + operand(index);
  default: return initial(index);
  }
}

std::size_t Workbench::prepare(const Pattern& pattern, std::size_t most_rounds) {
  pattern_ = pattern;
  salt_ += 2 * capacity_;
  room_ = std::min(most_rounds, capacity_ / std::max<std::size_t>(words_per_round(), 1));
  times_.clear();
  problem_.reset();
  if (is_origin()) {
    source_.resize(pattern.blocks * pattern.words);
    result_.resize(pattern.blocks * pattern.words);
    options_ = {};
    if (pattern.shape == Shape::strided) {
      options_.target = Layout::strided<Word>(
          pattern.words, {{pattern.blocks, static_cast<std::ptrdiff_t>(pattern.stride())}});
    }
    if (pattern.signals) {
      options_.signal = Signal{};
    }
  }
  if (is_target()) {
    const std::span<Word> words = exposed();
    for (std::size_t index = 0; index < room_ * words_per_round(); ++index) {
      words[index] = initial(index);
    }
    signals_before_ = window().signal_value(0);
    rounds_watched_ = 0;
  }
  team_.barrier();
  return room_;
}

void Workbench::run() {
  const std::size_t first = rounds_run() * words_per_round();
  for (std::size_t i = 0; i < source_.size(); ++i) {
    source_[i] = operand(first + pattern_.place_of(i));
  }
  const Stats before = runtime_.stats();
  const auto start = std::chrono::steady_clock::now();
  in_epoch(first);
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  const Route route = route_between(before, runtime_.stats());
  if (rounds_run() <= 1 || route.batched > route_.batched ||
      (route.batched == route_.batched && route.messages < route_.messages)) {
    route_ = route;
  }
  times_.push_back(time.count());
  for (std::size_t i = 0; has_result(pattern_.verb) && i < result_.size(); ++i) {
    const std::size_t index = first + pattern_.place_of(i);
    expect(result_[i], initial(index), "the origin read word ", index);
  }
}

void Workbench::in_epoch(std::size_t first) {
  if (pattern_.epoch == Epoch::flush) {
    operate(first);
    window().flush(target_);
    return;
  }
  const LockMode mode =
      pattern_.epoch == Epoch::exclusive_lock ? LockMode::exclusive : LockMode::shared;
  Lock lock =
      pattern_.epoch == Epoch::lock_all ? window().lock_all() : window().lock(target_, {mode});
  operate(first);
  lock.unlock();
}

void Workbench::operate(std::size_t first) {
  if (pattern_.shape != Shape::scattered) {
    operate(source_, result_, first);
    return;
  }
  const std::size_t words = pattern_.words;
  for (std::size_t i = 0; i < pattern_.blocks; ++i) {
    operate({&source_[i * words], words}, {&result_[i * words], words},
            first + i * pattern_.stride());
  }
}

// With no options, these are the calls that a program would make, and so their fast paths.
void Workbench::operate(std::span<const Word> source, std::span<Word> result, std::size_t index) {
  const Window<Word>& words = window();
  const Location at{target_, index + (pattern_.service == Service::dynamic ? region_index_ : 0)};
  const bool is_plain = !options_.target && !options_.signal;
  switch (pattern_.verb) {
  case Verb::put: return is_plain ? words.put(source, at) : words.put(source, at, options_);
  case Verb::get: return is_plain ? words.get(result, at) : words.get(result, at, options_);
  case Verb::add:
    return source.size() == 1 ? words.accumulate(sum, source[0], at)
                              : words.accumulate(sum, source, at);
  case Verb::fetch_add: result[0] = words.fetch(sum, source[0], at); return;
  case Verb::compare_swap: result[0] = words.compare_swap(initial(index), source[0], at); return;
  case Verb::signal: return words.signal(target_, {});
  case Verb::nothing: return;
  }
}

Series Workbench::series() const {
  std::vector<double> times(times_.begin() + 1, times_.end());
  std::sort(times.begin(), times.end());
  return {times.at(times.size() / 2), route_};
}

void Workbench::watch() {
  if (pattern_.signals) {
    const std::size_t signalled = std::min(window().signal_value(0) - signals_before_, room_);
    for (; rounds_watched_ < signalled; ++rounds_watched_) {
      inspect_round(rounds_watched_, true, "after its signal, the target found word ");
    }
  }
}

void Workbench::inspect(std::size_t rounds) {
  window().sync();
  for (std::size_t round = 0; round < room_; ++round) {
    inspect_round(round, round < rounds, "the target found word ");
  }
  expect(window().signal_value(0) - signals_before_, pattern_.signals ? rounds : 0,
         "the target found the rise of signal ", 0);
}

void Workbench::inspect_round(std::size_t round, bool was_run, const char* what) {
  const std::span<const Word> words = exposed();
  for (std::size_t i = 0; i < words_per_round(); ++i) {
    const std::size_t index = round * words_per_round() + i;
    const bool is_touched = was_run && i % pattern_.stride() < pattern_.words;
    expect(words[index], is_touched ? outcome(index) : initial(index), what, index);
  }
}

void Workbench::expect(Word found, Word expected, const char* what, std::size_t index) {
  if (found != expected && !problem_) {
    problem_ = text(what, index, " as ", found, ", not ", expected);
  }
}

} // namespace farside::info
