#include "tools/info/advice.hpp"

#include "core/text.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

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

/// How many times faster than now the transfers would be: a geometric mean, so that every size has
/// the same weight.
double gain_of(const Measurements& transfers, std::size_t threshold) {
  double logarithms = 0;
  for (const Measurement& one : transfers) {
    const bool is_native = threshold != 0 && one.pattern.bytes() >= threshold;
    logarithms += std::log(one.as_set / (is_native ? one.native : one.batched));
  }
  return std::exp(logarithms / static_cast<double>(transfers.size()));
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
  const std::size_t threshold = best_threshold(all);
  const double gain = gain_of(of_service(all, Service::transfers), threshold);
  if (gain >= worthwhile) {
    const bool costs_independence =
        level >= Offload::transfers && threshold != sizeof(std::uint64_t);
    advice.push_back(
        {threshold == 0 ? "FARSIDE_TRANSFER=batched" : text("FARSIDE_NATIVE_THRESHOLD=", threshold),
         text("puts and gets would be ", std::lround(100 * (gain - 1)), "% faster on average",
              costs_independence ? ", but those in batches would need the target's CPU" : "")});
  }
}

} // namespace

std::size_t best_threshold(const Measurements& measurements) {
  const Measurements transfers = of_service(measurements, Service::transfers);
  std::size_t best = 0;
  for (const Measurement& one : transfers) {
    if (gain_of(transfers, one.pattern.bytes()) > gain_of(transfers, best)) {
      best = one.pattern.bytes();
    }
  }
  return best;
}

std::vector<Advice> advise(const Measurements& measurements, Offload level) {
  std::vector<Advice> advice;
  advise_on_offload(measurements, level, advice);
  advise_on_threshold(measurements, level, advice);
  return advice;
}

} // namespace farside::info
