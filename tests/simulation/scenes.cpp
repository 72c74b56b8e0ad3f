#include "scenes.hpp"

#include <numeric>

namespace farside::simulation {
namespace {

// Indices in a segment. Each scene leaves its words at 0.
constexpr std::size_t pair = 0; ///< two that are equal unless their lock is held
constexpr std::size_t counter = 2;
constexpr std::size_t data = 8;

constexpr int turns = 3;

/// Adds one here, and has the next ranks do so too.
struct Relay {
  void operator()(Site<Word>& site, int hops, int size) const {
    ++site.local()[counter];
    if (hops > 0) {
      site.call((site.rank() + 3) % size, Relay{}, hops - 1, size);
    }
  }
};

} // namespace

Word Actor::dice(int first, int second, int third) const {
  const auto word = [](int number) { return static_cast<Word>(number); };
  return mix({act_.dice, word(color_), word(number_), word(first), word(second), word(third)});
}

// Half of the time it is the one that everybody wants.
int Actor::some_rank(int first, int second, int third) const {
  const Word thrown = dice(first, second, third);
  return static_cast<int>((thrown % 2 == 0 ? dice(-1) : thrown / 2) % static_cast<Word>(size_));
}

std::vector<Word> Actor::words_of(int rank, std::size_t count) const {
  std::vector<Word> words(count);
  std::iota(words.begin(), words.end(), dice(rank, -2) >> 16);
  return words;
}

void Actor::expect(Word found, Word wanted, const char* what) const {
  ++story_.record.values_checked;
  if (found != wanted) {
    condemn(text("a wrong value at rank ", cluster_.scheduler.rank(), ", in ", what, ": ", found,
                 " and not ", wanted));
  }
}

void Actor::expect(std::span<const Word> found, std::span<const Word> wanted,
                   const char* what) const {
  const auto [odd, right] = std::ranges::mismatch(found, wanted);
  odd == found.end() ? expect(found.size(), wanted.size(), what) : expect(*odd, *right, what);
}

// Now and then for so long that others' waits become slow, and they start to watch.
void Actor::dawdle() const {
  Dice& dice = cluster_.scheduler.dice();
  cluster_.scheduler.sleep(Time{dice.below(dice.one_in(60) ? 300'000'000 : 20'000)});
}

void Actor::call_collective(int number) {
  number_ = -1 - number;
  const std::size_t length = dice(0) % 3 == 0 ? 1500 : 2; // past what rides with the agreement
  std::vector<Word> result(length);
  const auto sum_below = [&](int end) {
    std::vector<Word> all(length);
    for (int rank = 0; rank < end; ++rank) {
      std::ranges::transform(all, words_of(rank, length), all.begin(), std::plus{});
    }
    return all;
  };
  dawdle();
  switch (dice(1) % 7) {
  case 0:
    team_.allreduce(sum, words_of(rank_, length), result);
    return expect(result, sum_below(size_), "allreduce");
  case 1:
    team_.scan(sum, words_of(rank_, length), result);
    return expect(result, sum_below(rank_ + 1), "scan");
  case 2:
    result = words_of(rank_, length);
    team_.broadcast(result, some_rank(2));
    return expect(result, words_of(some_rank(2), length), "broadcast");
  case 3:
    for (int rank = 0; const Word each : team_.allgather(dice(rank_, 3))) {
      expect(each, dice(rank++, 3), "allgather");
    }
    return;
  case 4:
    result.resize(static_cast<std::size_t>(size_));
    team_.alltoall(words_of(rank_, result.size()), result);
    for (int rank = 0; const Word each : result) {
      expect(each, words_of(rank++, 1).front() + static_cast<Word>(rank_), "alltoall");
    }
    return;
  case 5: return team_.start_barrier().wait();
  default: return team_.barrier();
  }
}

void Actor::play(Scene scene, int number, const Window<Word>& window, const View<Word>& view) {
  number_ = number;
  dawdle();
  switch (scene) {
  case Scene::locks: take_locks(window); break;
  case Scene::counter: count(window, view); break;
  case Scene::functions: call_functions(window); break;
  default: pass_data(scene, window, view);
  }
  std::ranges::fill(window.local(), 0);
  window.fence();
}

// The locks are detached, so that one whose data is half written stays held after an error.
void Actor::take_locks(const Window<Word>& window) {
  const auto writes = [&](int rank, int turn) { return dice(rank, turn, 1) % 2 == 0; };
  for (int turn = 0; turn < turns; ++turn) {
    const int target = some_rank(rank_, turn);
    const Word manner = dice(rank_, turn, 2);
    const bool locks_all = !writes(rank_, turn) && manner % 3 == 0;
    if (locks_all) {
      window.lock_all({.at_once = manner % 2 == 0}).detach();
    } else {
      const LockMode mode = writes(rank_, turn) ? LockMode::exclusive : LockMode::shared;
      window.lock(target, {.mode = mode, .deferred = manner % 2 == 0}).detach();
    }
    const Word first = window.get({target, pair});
    if (writes(rank_, turn)) {
      window.put(first + 1, {target, pair});
      window.flush(target);
    }
    dawdle();
    expect(window.get({target, pair + 1}), first, "a pair under its lock");
    if (writes(rank_, turn)) {
      window.put(first + 1, {target, pair + 1});
    }
    locks_all ? window.unlock_all() : window.unlock(target);
  }
  window.fence();
  Word written = 0;
  for (int rank = 0; rank < size_; ++rank) {
    for (int turn = 0; turn < turns; ++turn) {
      written += writes(rank, turn) && some_rank(rank, turn) == rank_ ? 1U : 0U;
    }
  }
  expect(window.local().subspan(pair, 2), std::array{written, written}, "the count of locks");
}

void Actor::count(const Window<Word>& window, const View<Word>& view) {
  for (int turn = 0; turn < turns; ++turn) {
    const int target = some_rank(rank_, turn);
    if (dice(rank_, turn, 1) % 2 == 0) {
      view.accumulate(sum, 1, {target, counter});
    } else {
      const Word ticket = view.fetch(sum, 1, {target, counter});
      const Word name = mix({dice(target), ticket});
      expect(story_.tickets.insert({{act_.dice, color_}, name}).second ? 0 : 1, 0,
             "a ticket that was drawn twice");
    }
  }
  window.fence();
  Word added = 0;
  for (int rank = 0; rank < size_; ++rank) {
    for (int turn = 0; turn < turns; ++turn) {
      added += some_rank(rank, turn) == rank_ ? 1U : 0U;
    }
  }
  expect(window.local()[counter], added, "a counter");
}

void Actor::pass_data(Scene scene, const Window<Word>& window, const View<Word>& view) {
  const int shift = static_cast<int>(dice(0) % static_cast<Word>(size_));
  const int to = after(rank_, shift);
  const int from = after(rank_, size_ - shift);
  const std::size_t length = dice(1) % 2 == 0 ? 1 : 1 + dice(2) % (segment_words - data);
  // They outlive the window, as an operation that an error has cut short may need.
  const std::vector<Word>& mine = buffers_.emplace_back(words_of(rank_, length));
  const auto slot = static_cast<std::size_t>(number_);
  if (scene == Scene::signals) {
    view.put(mine, {to, data}, {.signal = Signal{.slot = slot}});
    window.wait_signal({.slot = slot, .from = dice(3) % 2 == 0 ? from : any_rank});
  } else if (scene == Scene::epochs) {
    window.post(std::array{from});
    window.start(std::array{to});
    view.put(mine, {to, data});
    window.complete();
    window.wait();
  } else {
    view.put(mine, {to, data});
    window.fence();
  }
  expect(window.local().subspan(data, length), words_of(from, length), "data that was put");
  if (scene == Scene::fences) {
    std::vector<Word>& back = buffers_.emplace_back(length);
    view.get_async(back, {to, data}).wait();
    expect(back, mine, "data that was got");
  }
  window.fence();
}

void Actor::call_functions(const Window<Word>& window) {
  const auto hops_of = [&](int rank) { return static_cast<int>(dice(rank, 1) % 5); };
  window.call(some_rank(rank_), Relay{}, hops_of(rank_), size_);
  window.fence();
  Word visits = 0;
  for (int rank = 0; rank < size_; ++rank) {
    for (int hop = 0; hop <= hops_of(rank); ++hop) {
      visits += after(some_rank(rank), 3 * hop) == rank_ ? 1U : 0U;
    }
  }
  expect(window.local()[counter], visits, "the count of remote functions");
}

} // namespace farside::simulation
