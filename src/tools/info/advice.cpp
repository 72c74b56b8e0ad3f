#include "tools/info/advice.hpp"

#include "core/text.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

namespace farside::info {
namespace {

using Measurements = std::vector<Measurement>;

/// A smaller gain is within what two runs differ by.
constexpr double worthwhile = 1.1;

Measurements of_service(Measurements all, Service service) {
  std::erase_if(all, [&](const Measurement& one) { return one.pattern.service != service; });
  return all;
}

bool none_completes_alone(const Measurements& some) {
  return std::none_of(some.begin(), some.end(), std::mem_fn(&Measurement::completes_alone));
}

/// Those whose route the threshold decides. A card takes a lone transfer whatever its size.
Measurements decided_by_threshold(const Measurements& all, Offload level) {
  if (level == Offload::none) {
    return of_service(all, Service::transfers);
  }
  Measurements runs = of_service(all, Service::runs);
  std::erase_if(runs, [](const Measurement& one) { return one.pattern.blocks != sized_run; });
  return runs;
}

/// How many times faster than now they would be: a geometric mean, so that every size has the same
/// weight. One that keeps its route keeps its time, whatever another pass has measured.
double gain_of(const Measurements& some, std::size_t threshold) {
  double logarithms = 0;
  for (const Measurement& one : some) {
    if (const bool batches = one.pattern.block_bytes() < threshold; batches != one.batches_as_set) {
      logarithms += std::log(one.as_set / (batches ? one.batched : one.native));
    }
  }
  return std::exp(logarithms / static_cast<double>(some.size()));
}

void advise_on_offload(const Measurements& all, Offload level, std::vector<Advice>& advice) {
  const bool serves_transfers = !none_completes_alone(of_service(all, Service::transfers));
  if (level >= Offload::transfers && !serves_transfers) {
    advice.push_back({"FARSIDE_OFFLOAD=none", "no put or get completed without the target's CPU"});
  } else if (level >= Offload::atomics &&
             none_completes_alone(of_service(all, Service::declared_atomics))) {
    advice.push_back(
        {"FARSIDE_OFFLOAD=transfers", "no declared atomic completed without the target's CPU"});
  } else if (level == Offload::none && serves_transfers) {
    advice.push_back({"FARSIDE_OFFLOAD=transfers",
                      "some puts or gets completed without a call by the target; measure again "
                      "with this, since a provider's own thread has the same effect"});
  }
}

void advise_on_threshold(const Measurements& all, Offload level, std::vector<Advice>& advice) {
  const std::size_t threshold = best_threshold(all, level);
  const double gain = gain_of(decided_by_threshold(all, level), threshold);
  if (gain >= worthwhile) {
    advice.push_back({text("FARSIDE_NATIVE_THRESHOLD=", threshold),
                      text(level == Offload::none ? "puts and gets" : "runs of puts", " would be ",
                           std::lround(100 * (gain - 1)), "% faster on average")});
  }
}

} // namespace

std::size_t best_threshold(const Measurements& measurements, Offload level) {
  const Measurements some = decided_by_threshold(measurements, level);
  std::set<std::size_t> sizes;
  for (const Measurement& one : some) {
    sizes.insert(one.pattern.block_bytes());
  }
  sizes.insert(2 * *sizes.rbegin());
  return *std::max_element(sizes.begin(), sizes.end(), [&](std::size_t a, std::size_t b) {
    return gain_of(some, a) < gain_of(some, b);
  });
}

std::vector<Advice> advise(const Measurements& measurements, Offload level) {
  std::vector<Advice> advice;
  advise_on_offload(measurements, level, advice);
  advise_on_threshold(measurements, level, advice);
  return advice;
}

} // namespace farside::info
