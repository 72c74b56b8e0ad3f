#include "tools/info/patterns.hpp"

#include "core/text.hpp"

#include <array>

namespace farside::info {
namespace {

constexpr std::size_t kib = 1024 / sizeof(std::uint64_t); ///< in words

std::string size_text(std::size_t bytes) {
  if (bytes < 1024) {
    return text(bytes, " B");
  }
  return bytes < (1U << 20) ? text(bytes >> 10, " KiB") : text(bytes >> 20, " MiB");
}

} // namespace

std::string Pattern::name() const {
  constexpr std::array verbs{"put",    "get",   "add", "fetch-add", "compare-and-swap",
                             "signal", "unlock"};
  constexpr std::array epochs{"", "exclusive lock, ", "shared lock, ", "lock_all, "};
  const char* const action = verbs.at(static_cast<std::size_t>(verb));
  const char* const opening = epochs.at(static_cast<std::size_t>(epoch));
  if (words == 0) {
    return text(opening, action);
  }
  const std::string size = size_text(block_bytes());
  const std::string operation =
      shape == Shape::scattered ? text("run of ", blocks, " ", action, "s of ", size)
      : shape == Shape::strided ? text("strided ", action, ", ", blocks, " blocks")
                                : text(action, " ", size);
  return text(opening, operation, signals ? ", signal" : "",
              service == Service::dynamic ? ", dynamic" : "",
              service == Service::declared_atomics ? ", declared" : "");
}

Pattern sample_of(Service service) {
  switch (service) {
  case Service::strided: return {service, Verb::put, 1, 4, Shape::strided};
  case Service::runs: return {service, Verb::put, 1, 1024, Shape::scattered};
  case Service::locks:
    return {service, Verb::nothing, 0, 1, Shape::contiguous, Epoch::exclusive_lock};
  case Service::signals: return {.service = service, .verb = Verb::put, .signals = true};
  case Service::declared_atomics:
  case Service::atomics: return {service, Verb::fetch_add};
  default: return {service, Verb::put};
  }
}

std::vector<Pattern> all_patterns() {
  using Sizes = std::initializer_list<std::size_t>;
  std::vector<Pattern> all;
  for (const Verb verb : {Verb::put, Verb::get}) {
    for (const std::size_t words : Sizes{1, 8, 32, kib, 4 * kib, 16 * kib, 64 * kib, 1024 * kib}) {
      all.push_back({Service::transfers, verb, words});
    }
  }
  for (const std::size_t blocks : Sizes{4, 16, 256}) {
    all.push_back({Service::strided, Verb::put, 1, blocks, Shape::strided});
  }
  all.push_back({Service::strided, Verb::get, 1, 16, Shape::strided});
  all.push_back({Service::dynamic, Verb::put});
  all.push_back({Service::dynamic, Verb::put, 64 * kib});
  all.push_back({Service::dynamic, Verb::get});
  for (const std::size_t count : Sizes{4, 16, 1024}) {
    all.push_back({Service::runs, Verb::put, 1, count, Shape::scattered});
  }
  for (const std::size_t words : Sizes{1, 8, 32, kib, 4 * kib, 16 * kib}) {
    all.push_back({Service::runs, Verb::put, words, sized_run, Shape::scattered});
  }
  all.push_back({Service::runs, Verb::get, 1, 256, Shape::scattered});
  for (const Service service : {Service::atomics, Service::declared_atomics}) {
    all.push_back({service, Verb::fetch_add});
    all.push_back({service, Verb::compare_swap});
    all.push_back({service, Verb::add, 1, 64, Shape::scattered});
    all.push_back({service, Verb::add, kib});
  }
  all.push_back({Service::locks, Verb::put, 1, 1, Shape::contiguous, Epoch::exclusive_lock});
  all.push_back({Service::locks, Verb::get, 1, 1, Shape::contiguous, Epoch::shared_lock});
  all.push_back({Service::locks, Verb::put, 1, 1, Shape::contiguous, Epoch::lock_all});
  all.push_back({.service = Service::signals, .verb = Verb::signal, .words = 0, .signals = true});
  for (const std::size_t words : Sizes{1, 64 * kib}) {
    all.push_back(
        {.service = Service::signals, .verb = Verb::put, .words = words, .signals = true});
  }
  return all;
}

} // namespace farside::info
