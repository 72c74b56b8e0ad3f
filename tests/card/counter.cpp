#include "counter.hpp"

#include "strict/card_counts.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

namespace card {
namespace {

std::mutex mutex;
farside::test::CardCounts counts;
std::uint64_t count_number = 1;

} // namespace

Depth next_depth() {
  const std::lock_guard lock{mutex};
  return {count_number, counts.round_trips + 1};
}

void count_post(Order::Kind kind) {
  const std::lock_guard lock{mutex};
  switch (kind) {
  case Order::Kind::message: ++counts.messages; break;
  case Order::Kind::write: ++counts.writes; break;
  case Order::Kind::read: ++counts.reads; break;
  case Order::Kind::atomic: ++counts.atomics; break;
  }
}

void count_return(Depth depth) {
  const std::lock_guard lock{mutex};
  if (depth.count_number == count_number) {
    counts.round_trips = std::max(counts.round_trips, depth.round_trips);
  }
}

} // namespace card

extern "C" [[gnu::visibility("default")]] void card_take_counts(farside::test::CardCounts* out) {
  const std::lock_guard lock{card::mutex};
  *out = std::exchange(card::counts, {});
  ++card::count_number;
}
